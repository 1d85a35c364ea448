"""What one thread does: its walk over the tiles, and what it keeps on the way."""
