"""Threads and failures."""
