"""How the work is spread: loads, the loop, the thread combine and stores."""

from axisfold.kernels import count, map, normalization, order, reduction, scan  # noqa: F401
