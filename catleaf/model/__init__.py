"""The whole model, from raw columns to an answer: fitting, scoring, updating and explaining."""
