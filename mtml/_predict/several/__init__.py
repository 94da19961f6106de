"""Predictors whose y has a column for each target."""
