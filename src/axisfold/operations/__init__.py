"""The reductions by name. Each has one `define`, in the module of its family."""

from axisfold.operations import extremes, norms, products, spreads, sums, truths  # noqa: F401
