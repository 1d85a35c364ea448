"""Plans whose extents are known only at run time."""
