"""Deciding whether two rows are of the same thing."""
