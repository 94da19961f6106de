"""The bases of the estimators."""
