"""Memory on a device, and on the host."""
