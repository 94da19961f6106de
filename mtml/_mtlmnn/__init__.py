"""Multi-task LMNN: each task adds its own matrix to a shared one."""
