"""Tasks that share a subspace: mtLMCA and its relatives, and LMNN and NCA as its one-task case."""
