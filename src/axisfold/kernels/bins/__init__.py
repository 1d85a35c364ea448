"""The bins of a count kernel: in shared memory, behind a cache, or in a buffer."""
