"""Where a workgroup stands among the others, and how their results meet."""
