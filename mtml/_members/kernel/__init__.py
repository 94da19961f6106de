"""Kernel ridge regressions on learned and plain metrics."""
