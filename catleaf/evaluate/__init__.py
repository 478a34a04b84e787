"""How good a model is, how sure that is, and whether a label leaked."""
