"""Features from related tables, as of each row's time."""
