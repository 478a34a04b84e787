"""Reading and writing tables, and settling their column types."""
