"""Turns what users pass into checked arrays, or into an error that names cause and remedy."""
