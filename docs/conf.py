"""Sphinx settings."""

project = "mtml"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "py:obj"
myst_heading_anchors = 2
napoleon_use_ivar = True
autodoc_typehints = "none"
_ROUTED = ("fit", "transform", "predict", "score", "decision_function")
# Methods that scikit-learn adds cite pages of its own manual.
autodoc_default_options = {
    "exclude-members": "set_output, get_metadata_routing, "
    + ", ".join(f"set_{name}_request" for name in _ROUTED)
}
