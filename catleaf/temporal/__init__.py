"""Features from each entity's past, as of each row's own moment."""
