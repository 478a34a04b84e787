"""The steps on one machine, with the whole table in memory."""
