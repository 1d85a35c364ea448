"""What the threads that share a tile of outputs do together."""
