"""Fused functions, and all that is built on them."""
