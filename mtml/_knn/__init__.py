"""Nearest-neighbour classification under each task's metric."""
