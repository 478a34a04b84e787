"""Reading the tables of SQLite, DuckDB and PostgreSQL, with the constraints that they declare."""
