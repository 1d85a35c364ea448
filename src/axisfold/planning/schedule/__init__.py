"""How a job is spread over a device, and the kernel and launch that follow."""
