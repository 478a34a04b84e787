"""Getting a data file from a package, a folder or a URL."""
