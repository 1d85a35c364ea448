"""The passes that select by rank: quantiles and top-k."""

from axisfold.planning.order import quantiles, top_k  # noqa: F401
