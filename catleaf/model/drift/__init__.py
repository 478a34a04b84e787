"""Noticing that new rows are unlike those that a model learnt from."""
