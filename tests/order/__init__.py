"""Quantiles and top-k."""
