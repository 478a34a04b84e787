"""Trees laid out for kernels. Nothing here is compiled until it runs."""
