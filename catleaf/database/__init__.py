"""Several tables as one database: their keys, links and times."""
