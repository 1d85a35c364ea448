"""Extents that are known only at run time, and the arithmetic on them."""
