"""The saved format, its reader and writer, and its migrations."""
