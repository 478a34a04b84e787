# The catleaf that this project runs with. After installing another, run `catleaf upgrade`.
version: 0.2.0
