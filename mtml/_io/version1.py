"""Migrates a model of format 1, which held each object's attributes under their Python names."""

from .nodes import Node, parameter_names
from .state import CLASSES, fields_of

_RENAMED_CLASSES = {
    "Columns": "mtml.Columns",
    "View": "mtml.HMTML.View",
    "AffineMap": "mtml.AffineMap",
    "Contrastive": "mtml.losses.Contrastive",
    "Triplet": "mtml.losses.Triplet",
    **{
        name: f"mtml.baselines.{name}"
        for name in ("DAMA", "MTDA", "MTFL", "RDML", "PerTask", "Pooled")
    },
    **{
        name: f"sklearn.{name}"
        for name in (
            "Pipeline", "PCA", "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler",
            "Normalizer",
        )
    },
}  # fmt: skip
# Any other attribute of ours became the field of its name, less its underscores at either end.
_RENAMED_FIELDS = {"_own": "own_maps", "_anchor": "prior", "_mean": "centre", "_keyed": "is_keyed"}


def upgrade(node: Node) -> Node:
    """The same tree in format 2."""
    if isinstance(node, list):
        return list(map(upgrade, node))
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    return {kind: _upgrade_object(*content) if kind == "object" else upgrade(content)}


def _upgrade_object(old_name: str, attributes: dict[str, Node]) -> Node:
    name = _RENAMED_CLASSES.get(old_name, f"mtml.{old_name}")
    parameters = parameter_names(CLASSES[name])
    fields = fields_of(CLASSES[name])
    upgraded: Node = {"class": name, "parameters": {}, "state": {}, "extras": {}}
    parameters += ["k"] * (old_name == "LMNN")
    if old_name in ("LMNN", "NCA"):
        upgraded["parameters"]["alpha"] = 0.0  # they had no prior
    for attribute, node in attributes.items():
        field = attribute
        if name.startswith("mtml."):
            field = _RENAMED_FIELDS.get(attribute, attribute.strip("_"))
        # An estimator's attribute without an underscore is a parameter, or the user's own.
        is_fitted = field != attribute or not name.startswith("mtml.") or not parameters
        if attribute in parameters:
            upgraded["parameters"][attribute] = upgrade(node)
        elif is_fitted and field in fields:
            upgraded["state"][field] = upgrade(node)
        else:
            upgraded["extras"][attribute] = upgrade(node)
    return upgraded
