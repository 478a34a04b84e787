"""From typed columns to codes, numbers, groups and splits."""
