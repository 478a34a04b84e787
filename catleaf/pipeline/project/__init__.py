"""The DVC project: where its files lie, how its stages start, and how a new one is made."""
