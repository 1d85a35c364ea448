"""Pools and caches stay bounded."""
