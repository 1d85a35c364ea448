"""The elements to visit: axes, operands, tiles and chunks."""
