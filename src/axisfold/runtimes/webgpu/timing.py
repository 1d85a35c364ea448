"""Times dispatches by the device's clock."""

from collections.abc import Sequence

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import ffi, lib

from axisfold.errors import UnsupportedError
from axisfold.runtimes.webgpu.commands import Pointer, Queue
from axisfold.runtimes.webgpu.encoding import Encoder, Launch
from axisfold.runtimes.webgpu.staging import Copier

#: Timestamps are resolved only to offsets that are multiples of this.
RESOLVE_ALIGNMENT = 256


class Stopwatch:
    """All its methods are called inside the queue's guard."""

    def __init__(self, queue: Queue, encoder: Encoder, copier: Copier) -> None:
        device = queue.device
        if "timestamp-query" not in device.features:
            raise UnsupportedError(
                "this WebGPU device has no timestamp-query feature, so it cannot time kernels; "
                "use another device"
            )
        self._queue = queue
        self._encoder = encoder
        self._copier = copier
        self._timestamps = device.create_query_set(type="timestamp", count=2)

    def time(self, launches: Sequence[Launch], repeats: int) -> list[float]:
        readings = np.empty(repeats * RESOLVE_ALIGNMENT, np.uint8)
        resolved = self._queue.device.create_buffer(
            size=readings.size, usage=wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        )
        for run in range(repeats):
            self._queue.submit(self._encode_run, launches, resolved, run * RESOLVE_ALIGNMENT)
        self._copier.read(resolved, readings, 0)
        ticks = readings.view(np.int64).reshape(repeats, -1)
        seconds_per_tick = self._queue.seconds_per_tick()
        return [int(end - start) * seconds_per_tick for start, end in ticks[:, :2]]

    def _encode_run(
        self, encoder: Pointer, launches: Sequence[Launch], resolved: wgpu.GPUBuffer, offset: int
    ) -> None:
        timestamps = self._timestamps._internal
        writes = ffi.new(
            "WGPUPassTimestampWrites *",
            {"querySet": timestamps, "beginningOfPassWriteIndex": 0, "endOfPassWriteIndex": 1},
        )
        descriptor = ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
        self._encoder.encode(encoder, [launches], descriptor)
        lib.wgpuCommandEncoderResolveQuerySet(encoder, timestamps, 0, 2, resolved._internal, offset)
