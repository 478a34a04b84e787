"""The whole way from a raw table to a probability, and its saved form."""
