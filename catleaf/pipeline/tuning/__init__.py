"""The search for better parameters, on training rows alone."""
