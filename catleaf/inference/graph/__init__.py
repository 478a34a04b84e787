"""From raw cells to prepared features, as a graph of small operations that the exports spell out."""
