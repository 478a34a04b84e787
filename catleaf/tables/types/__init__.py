"""Settling each column's type, and reading cells as that type."""
