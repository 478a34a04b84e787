"""A fitted model as a graph of small operations, which the exports spell out and compiled scoring runs."""
