"""From a Python function on arrays to a graph of what it computes."""
