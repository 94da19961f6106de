"""Tables as they come: what kind each column is, and its values as numbers."""
