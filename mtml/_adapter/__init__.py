"""The adapter for embeddings from a frozen model."""
