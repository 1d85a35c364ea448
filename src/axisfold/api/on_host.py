"""A reduction from host data to host data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from axisfold.api.inputs import further_inputs, host_values
from axisfold.api.outputs import adopt_out_options, check_out, filled
from axisfold.engine.devices import discovery
from axisfold.engine.memory.host import HostData, as_bytes
from axisfold.engine.run.prepared import prepare
from axisfold.operations.definition import X
from axisfold.operations.named import result_count


def reduce_on_host(
    names: tuple[str, ...], x: Any, axis: Any, options: dict[str, Any]
) -> Sequence[Any]:
    asked, out = options.pop("device", None), options.pop("out", None)
    outs = () if out is None else adopt_out_options(out, result_count(names), options)
    given = {X: x, **further_inputs(options)}
    data = {name: HostData.of(host_values(each, names[0], name)) for name, each in given.items()}
    tensors, inputs = {name: each.tensor for name, each in data.items()}, list(data.values())
    device = discovery.device(asked)
    prepared = prepare(device, names, tensors.pop(X), axis, options | tensors)
    if not outs:
        return [result if result.ndim else result[()] for result in prepared.evaluate(inputs)]
    check_out(outs, prepared.streamed_results, [each.values for each in inputs], device)
    if prepared.unanswerable or not prepared.streamed_results[0].is_whole:
        return filled(outs, prepared.evaluate(inputs))  # An error leaves `out` alone.
    prepared.run_on_host(inputs, [as_bytes(np.asarray(out)) for out in outs])
    return outs
