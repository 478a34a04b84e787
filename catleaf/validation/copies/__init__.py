"""Rows that were made from other rows: finding them, and keeping them from flattering a figure."""
