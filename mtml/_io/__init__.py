"""Model files and checkpoints. docs/files.md gives the format."""
