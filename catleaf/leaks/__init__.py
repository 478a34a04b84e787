"""Finding the columns that give the label away, and deciding which of them to leave out."""
