"""What a task of a Dask graph runs on. Tasks are pure, so Dask may run one again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dask.tokenize import tokenize

from axisfold.api.inputs import further_inputs, host_values
from axisfold.api.on_host import run_on_host
from axisfold.api.requests import NamedRequest
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.engine.memory.host import HostData
from axisfold.engine.run.prepared import prepared_for
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import X
from axisfold.operations.task import Task
from axisfold.planning.schedule.schedule import Strategy
from axisfold.tensors.axes import Shape
from axisfold.tensors.dtypes import DType, as_dtype
from axisfold.tensors.values import Values


@dataclass(frozen=True, eq=False)
class Worker:
    device: Device | str | None
    strategy: Strategy | None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has devices of its own, so only the name travels."""
        return Worker, (getattr(self.device, "name", self.device), self.strategy)

    def __dask_tokenize__(self) -> str:
        return repr((self.device, getattr(self.device, "limits", None), self.strategy))

    def name_for(self, whole: Task, inputs: Sequence[Any], *details: object) -> str:
        """Of a layer. Dask takes two of one name for the same work."""
        token = tokenize([each.name for each in inputs], repr((whole, details)), self)
        return f"axisfold-{whole.name.replace(', ', '-')}-{token}"

    def run(self, task: Task, blocks: Sequence[Values]) -> list[Values]:
        """The task is for the blocks' shapes, whatever their strides are."""
        data = list(map(HostData.of, blocks))
        pairs = zip(task.inputs, data, strict=True)
        task = replace(task, inputs=tuple(replace(x, tensor=own.tensor) for x, own in pairs))
        return prepared_for(discovery.device(self.device), task, self.strategy).evaluate(data)

    def call(self, name: str, x: Values, axis: Any, options: Mapping[str, Any]) -> Sequence[Any]:
        own = {"device": self.device, "strategy": self.strategy, **options}
        return run_on_host(NamedRequest((name,), axis), {X: x, **further_inputs(own)}, own)


def checked_block(block: Any, dtype: DType, shape: Shape | None = None) -> Values:
    """Dask takes an array's word for its blocks, and a wrong one would give wrong results."""
    values = host_values(block)
    shape = values.shape if shape is None else shape
    if values.shape != shape or as_dtype(values.dtype) is not dtype:
        raise InvalidValueError(
            f"a block is {values.dtype} {values.shape}, but its Dask array declares "
            f"{dtype} {shape}; correct the dtype= or chunks= that made the array"
        )
    return values
