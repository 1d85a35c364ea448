"""A second device on a real runtime, whose calls a test can count or make fail."""

import copy
import functools
from collections import Counter

import axisfold as af
from axisfold.engine.devices.device import Hardware
from axisfold.engine.run.compiled import DriverBackend


class Spy:
    """Stands in for a runtime. `failures` maps a method's name to what it raises."""

    def __init__(self, memory_bytes: float = float("inf")) -> None:
        self.runtime = None
        self.calls = Counter()
        self.failures = {}
        self.memory_bytes = memory_bytes
        self._held = {}  # the bytes of each live buffer and recording, by its id

    @property
    def live_handles(self) -> int:
        return len(self._held)

    @property
    def held_bytes(self) -> int:
        return sum(self._held.values())

    def __getattr__(self, name):
        found = getattr(self.runtime, name)
        return functools.partial(self._call, name) if callable(found) else found

    def compile(self, shader):
        return _compiled(self.runtime, shader)

    def allocate(self, nbytes):
        if self.held_bytes + nbytes > self.memory_bytes:
            raise af.OutOfMemoryError("the device is out of memory")
        return self._keep(self._call("allocate", nbytes), nbytes)

    def record(self, dispatches):
        return self._keep(self._call("record", dispatches), 0)

    def release(self, handle):
        self._held.pop(id(handle), None)
        self._call("release", handle)

    def _keep(self, handle, nbytes):
        self._held[id(handle)] = nbytes
        return handle

    def _call(self, name, *arguments):
        self.calls[name] += 1
        if name in self.failures:
            raise copy.copy(self.failures[name])  # One that is kept would keep its frames.
        return getattr(self.runtime, name)(*arguments)


def spied_on(device: af.Device, spy: Spy) -> af.Device:
    """It has its own plans, pool and counters."""
    real = device.hardware
    spy.runtime = real.backend.runtime
    real.backend.synchronize()

    def opener(counters):
        backend = DriverBackend(spy, counters)
        backend.lock.mutex = real.backend.lock.mutex  # The runtime serves one caller at a time.
        return backend

    hardware = Hardware(real.name, real.description, real.driver, real.is_gpu, opener)
    return hardware.device(device.limits, device.profile)


_programs = {}


def _compiled(runtime, shader):
    if (runtime, shader.text) not in _programs:
        _programs[runtime, shader.text] = runtime.compile(shader)
    return _programs[runtime, shader.text]
