"""`histogram` and `bincount`."""
