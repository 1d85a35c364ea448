"""Tuning and its cache."""
