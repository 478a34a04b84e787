"""Results for people: summaries as data, then pages, plots and tables from them."""
