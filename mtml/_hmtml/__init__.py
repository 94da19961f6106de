"""HMTML: tasks with different features, tied by rows that several of them have seen."""
