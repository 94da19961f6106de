"""Kernel regressions on one feature space, or on several together."""
