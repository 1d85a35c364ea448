"""Devices across processes."""
