"""The reference and the checker."""
