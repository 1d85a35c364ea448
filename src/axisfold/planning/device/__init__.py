"""What a device can do, and how fast."""
