"""How long each schedule would take, and so which to choose."""
