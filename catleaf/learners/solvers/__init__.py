"""Penalised linear models: Newton's method, the choice of the penalty, and the leaf weights."""
