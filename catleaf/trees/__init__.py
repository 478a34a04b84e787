"""Tree ensembles, held in xgboost's format whichever library grew them."""
