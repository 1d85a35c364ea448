"""What the host pays for a call and for an upload. Both classes live in workers."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

import axisfold as af
from harness.bindings import BINDINGS

#: Few enough that no driver's queue fills, which would count the device's time as the host's.
CALLS = 100
ROUNDS = 15
UPLOADS = 5
SMALL_SHAPE = (8, 64)
FIRST_SHAPE = (512, 768)


@af.fuse
def fused_sum(x: Any, axis: int) -> Any:
    return (x * x).sum(axis)


class Bare:
    def __init__(self, api: str, upload_bytes: int) -> None:
        self.binding = BINDINGS[api](upload_bytes)
        self.data = np.ones(upload_bytes, np.uint8)

    def measure(self) -> dict[str, Any]:
        binding = self.binding
        return {
            "description": binding.description,
            "queue_us": call_us(binding.call, binding.wait),
            "sustained_us": call_us(binding.call, binding.wait, lambda: then(binding.wait)),
            "round_trip_us": call_us(lambda: (binding.call(), binding.read()), binding.wait),
            "upload_gbps": upload_gbps(
                lambda: binding.upload(self.data), binding.wait, self.data.nbytes
            ),
        }


class Ours:
    def __init__(self, device: str, upload_bytes: int) -> None:
        self.device = af.device(device)
        self.data = np.ones(upload_bytes, np.uint8)

    def first_call_ms(self) -> float:
        """Planning, compiling and running a kernel, on a device that is open."""
        x = af.asarray(np.ones(FIRST_SHAPE, np.float32), device=self.device)
        x.numpy()
        start = time.perf_counter()
        af.var(x, axis=1).numpy()
        return (time.perf_counter() - start) * 1e3

    def measure(self) -> dict[str, Any]:
        device, wait = self.device, self.device.synchronize
        x = af.asarray(np.ones(SMALL_SHAPE, np.float32), device=device)
        plan = af.plan("sum", x.shape, "float32", axis=1, device=device)
        if not (af.sum(x, axis=1).numpy() == SMALL_SHAPE[1]).all():
            raise RuntimeError("the sum is wrong")
        return {
            "description": device.description,
            "queue_us": call_us(lambda: af.sum(x, axis=1), wait),
            "sustained_us": call_us(lambda: af.sum(x, axis=1), wait, lambda: then(wait)),
            "fused_us": call_us(lambda: fused_sum(x, 1), wait),
            "softmax_us": call_us(lambda: af.softmax(x, axis=1), wait),
            "plan_us": call_us(lambda: plan(x), wait),
            "batched_us": call_us(lambda: af.sum(x, axis=1), wait, device.batch),
            "round_trip_us": call_us(lambda: af.sum(x, axis=1).numpy(), wait),
            "upload_gbps": upload_gbps(
                lambda: af.asarray(self.data, device=device), wait, self.data.nbytes
            ),
        }


def call_us(
    call: Callable[[], object],
    wait: Callable[[], None],
    around: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext,
) -> float:
    seconds = []
    for _ in range(ROUNDS):
        wait()
        start = time.perf_counter()
        with around():
            for _ in range(CALLS):
                call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) / CALLS * 1e6


@contextlib.contextmanager
def then(wait: Callable[[], None]) -> Iterator[None]:
    """Count the wait too, and so whatever a call left for another thread to do."""
    yield
    wait()


def upload_gbps(upload: Callable[[], object], wait: Callable[[], None], nbytes: int) -> float:
    seconds = []
    for _ in range(UPLOADS):
        wait()
        start = time.perf_counter()
        upload()
        wait()
        seconds.append(time.perf_counter() - start)
    return nbytes / statistics.median(seconds) / 1e9
