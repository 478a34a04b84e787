"""Looking for labels that have leaked into the features or into the held-out rows."""
