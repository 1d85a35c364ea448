"""Generated shaders as text."""
