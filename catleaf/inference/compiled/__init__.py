"""Compiled scoring. It takes a moment to set up, and then gives the same numbers many times faster."""
