"""One pass over the data: a graph run in this thread, which lets go of each block when it can."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask

from axisfold.api.lazy.graphs import Layer
from axisfold.api.lazy.grids import regions_of
from axisfold.engine.run.progress import progress_bar
from axisfold.operations.blockwise import Region
from axisfold.tensors.values import Values

Sink = Callable[[Region, Values], object]


def run_pass(arrays: Sequence[Any], sinks: Sequence[Sink], nbytes: int) -> None:
    """Hands each block of each Dask array to its sink. `nbytes` is the size of the data."""
    layer = Layer(f"axisfold-pass-{uuid4().hex}")
    ends = [
        layer.add("keep", (partial(sink, region), (array.name, *index)))
        for array, sink in zip(arrays, sinks, strict=True)
        for index, region in regions_of(array.chunks)
    ]
    graph = dict(layer.graph(arrays).cull(ends))
    with progress_bar(len(graph), nbytes) as advance:
        # A `dask.callbacks.Callback` would count other threads' tasks too. The fourth is posttask.
        dask.get(graph, ends, callbacks=[(None, None, None, lambda *_: advance(), None)])
