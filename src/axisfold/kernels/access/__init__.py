"""Loads and stores of one tile."""
