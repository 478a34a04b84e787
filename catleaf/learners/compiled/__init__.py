"""The learners' kernels. Nothing here is compiled until it runs."""
