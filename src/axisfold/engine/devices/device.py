"""A device, as users hold it."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from axisfold.engine.devices.backend import Backend
from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.graph import Graph
from axisfold.planning.device.limits import Limits
from axisfold.planning.device.profiles import lowered
from axisfold.runtimes.interrupts import Section


@dataclass(eq=False)
class Hardware:
    """What a device shares with its restricted forms. The driver opens on first use."""

    name: str
    description: str
    driver: str
    is_gpu: bool
    open: Callable[[Counters], Backend]
    counters: Counters = field(default_factory=Counters)
    #: Its devices by their limits, so that equal restrictions share their plans.
    devices: "dict[tuple[Limits, str | None], Device]" = field(default_factory=dict)
    _backend: Backend | None = None
    _opening: Section = field(default_factory=Section)

    @property
    def backend(self) -> Backend:
        if self._backend is None:
            with self._opening:
                self._backend = self._backend or self.open(self.counters)
        return self._backend

    def device(self, limits: Limits, profile: str | None = None) -> "Device":
        return self.devices.setdefault((limits, profile), Device(self, limits, profile))


class Device:
    """A GPU or CPU behind one API. Get one from `axisfold.device` or `axisfold.devices`."""

    def __init__(self, hardware: Hardware, limits: Limits, profile: str | None) -> None:
        self.hardware = hardware
        self.limits = limits
        self.profile = profile
        self.plans: dict[Hashable, Any] = {}

    @property
    def name(self) -> str:
        return self.hardware.name

    @property
    def api(self) -> str:
        return self.name.partition(":")[0]

    @property
    def description(self) -> str:
        return self.hardware.description

    @property
    def is_gpu(self) -> bool:
        return self.hardware.is_gpu

    @property
    def counters(self) -> Counters:
        return self.hardware.counters

    def synchronize(self) -> None:
        """Wait until all queued reductions have run."""
        self.hardware.backend.synchronize()

    def batch(self) -> AbstractContextManager[None]:
        """Hold a `with` block's calls until it ends, or they fill a submission, or a copy."""
        return self.hardware.backend.batch()

    def capture(self) -> AbstractContextManager[Graph[Any]]:
        """Record a `with` block's calls as a graph, which runs at its end and at each `replay`."""
        return self.hardware.backend.captures.scope()

    def restricted(
        self,
        profile: str | None = None,
        *,
        workgroup_size: int | None = None,
        groups_per_dimension: int | None = None,
        binding_bytes: int | None = None,
        shared_bytes: int | None = None,
        subgroups: bool | None = None,
        int64: bool | None = None,
        float64: bool | None = None,
    ) -> "Device":
        """The same device, with the same memory and counters, under lower limits."""
        wanted = {
            "workgroup_size": workgroup_size,
            "groups_per_dimension": groups_per_dimension,
            "binding_bytes": binding_bytes,
            "shared_bytes": shared_bytes,
            "subgroups": subgroups,
            "int64": int64,
            "float64": float64,
        }
        return self.hardware.device(lowered(self.limits, profile, wanted), profile or self.profile)

    def __repr__(self) -> str:
        profile = f", profile {self.profile}" if self.profile else ""
        return f"<axisfold.Device {self.name}: {self.description}{profile}>"
