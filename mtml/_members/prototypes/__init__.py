"""The member for a few embeddings of each class."""
