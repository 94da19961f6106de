"""Pictures of fitted models. Needs the ``plot`` extra. Each function returns a figure."""

from ._models import convergence, embeddings, feature_usage, task_similarity
from ._predictors import calibration, column_effects, related_targets, task_effects
from ._scores import comparison, error_against_rank

__all__ = [
    "calibration",
    "column_effects",
    "comparison",
    "convergence",
    "embeddings",
    "error_against_rank",
    "feature_usage",
    "related_targets",
    "task_effects",
    "task_similarity",
]
