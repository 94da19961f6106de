"""Reading and writing tables, with the line that each row came from."""
