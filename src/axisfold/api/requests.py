"""What a call asks for, apart from where its data is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from axisfold.engine.devices.device import Device
from axisfold.engine.run.prepared import Prepared, prepare
from axisfold.operations.definition import X
from axisfold.operations.named import result_count
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_task
from axisfold.tensors.tensor import Tensor

Tensors = Mapping[str, Tensor]


class Request(ABC):
    """Its `options` are the call's own, less the inputs, `out` and `device`."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def results(self) -> int: ...

    @abstractmethod
    def pose(self, tensors: Tensors, limits: Limits, options: Mapping[str, Any]) -> Task:
        """These options have no `strategy` either."""

    @abstractmethod
    def prepare(self, device: Device, tensors: Tensors, options: Mapping[str, Any]) -> Prepared: ...


@dataclass(frozen=True)
class NamedRequest(Request):
    names: tuple[str, ...]
    axis: Any

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def results(self) -> int:
        return result_count(self.names)

    def pose(self, tensors: Tensors, limits: Limits, options: Mapping[str, Any]) -> Task:
        further = dict(tensors)
        return pose_task(self.names, further.pop(X), self.axis, limits, **options, **further)

    def prepare(self, device: Device, tensors: Tensors, options: Mapping[str, Any]) -> Prepared:
        further = dict(tensors)
        return prepare(device, self.names, further.pop(X), self.axis, {**options, **further})
