"""Finding, opening and sharing devices."""
