"""The `numpy` device."""
