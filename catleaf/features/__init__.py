"""From prepared rows to model features: target statistics and leaves."""
