"""The kernels that select by rank. `planning/order/specs.py` says which serves which rows."""

from axisfold.kernels.order import digits, ordering, short_rows, teams  # noqa: F401
