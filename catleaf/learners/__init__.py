"""From features to a score."""
