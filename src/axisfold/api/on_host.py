"""A call from host data to host data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from axisfold.api.inputs import host_values
from axisfold.api.outputs import adopt_out_options, check_out, filled
from axisfold.api.requests import Request
from axisfold.engine.devices import discovery
from axisfold.engine.memory.host import HostData, as_bytes


def run_on_host(
    request: Request, given: Mapping[str, Any], options: dict[str, Any]
) -> Sequence[Any]:
    asked, out = options.pop("device", None), options.pop("out", None)
    outs = () if out is None else adopt_out_options(out, request.results, options)
    data = {name: HostData.of(host_values(x, request.name, name)) for name, x in given.items()}
    device = discovery.device(asked)
    prepared = request.prepare(device, {name: each.tensor for name, each in data.items()}, options)
    inputs = [data[each.name] for each in prepared.problem.inputs]
    if not outs:
        return [result if result.ndim else result[()] for result in prepared.evaluate(inputs)]
    check_out(outs, prepared.streamed_results, [each.values for each in inputs], device)
    if prepared.unanswerable or not prepared.streamed_results[0].is_whole:
        return filled(outs, prepared.evaluate(inputs))  # An error leaves `out` alone.
    prepared.run_on_host(inputs, [as_bytes(np.asarray(out)) for out in outs])
    return outs
