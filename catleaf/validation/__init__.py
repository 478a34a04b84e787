"""How rows are held out: time columns, entities, duplicates and splits."""
