"""A hierarchical Gaussian process with a learned metric."""
