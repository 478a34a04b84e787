"""The parameters, how they are read, and where a project keeps its files."""
