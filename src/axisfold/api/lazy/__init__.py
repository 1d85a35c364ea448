"""Calls on Dask arrays. Each kind of task registers how it makes its graph."""

from axisfold.api.lazy import counts, fused, quantiles, reductions, scans, top_k  # noqa: F401
