"""The learners' loops that numba compiles. Nothing here imports numba until it runs."""
