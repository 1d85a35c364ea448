"""The reductions by name. Each has one `define`, in the module of its family."""

from axisfold.operations import (  # noqa: F401
    counts,
    extremes,
    for_models,
    norms,
    peak_to_peak,
    products,
    quantiles,
    scans,
    spreads,
    sums,
    top_k,
    truths,
)
