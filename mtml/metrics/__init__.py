"""Retrieval scores in an embedding."""

from ._retrieval import map_at_r, mean_reciprocal_rank, ndcg_at_k, precision_at_k, recall_at_k

__all__ = ["map_at_r", "mean_reciprocal_rank", "ndcg_at_k", "precision_at_k", "recall_at_k"]
