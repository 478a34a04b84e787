"""Using a fitted model: scoring, explaining, compiled loops and exports."""
