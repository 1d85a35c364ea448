"""Keeping the host's time out of a timing, on APIs that cannot record a run ahead.

Python issues calls more slowly than small kernels run. So a kernel that only spins goes first and
holds the device back until the whole run is queued. If it is still spinning by then, the device
cannot have waited for the host; if not, we spin longer and try again.
"""

import struct
from collections.abc import Callable
from time import perf_counter

from axisfold.dialects.targets import render
from axisfold.kernels.spinner import build_spinner
from axisfold.runtimes.base import Binding, Dispatch, Runtime
from axisfold.tensors.storage import VECTOR_BYTES

# A trip is three dependent instructions, so at least 5 ns; issuing a call takes 1 to 8 µs.
TRIPS_PER_CALL = 1 << 11
FEWEST_TRIPS = 1 << 16
#: Desktops reset a GPU after two seconds. A trip may take a slow one many times as long as an
#: H100, so a spin is at most this long at the pace that the device has shown.
MOST_SECONDS = 0.1
MOST_TRIPS = 1 << 24


class Spinner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._program = runtime.compile(render(build_spinner(), runtime.target))
        self._sink = Binding(runtime.allocate(VECTOR_BYTES), 0, VECTOR_BYTES)
        # A CPU's kernels compete with the host for cores, and dwarf its calls.
        self._most_trips = self._trips_within_limit() if runtime.limits.is_gpu else 0

    def time(
        self, run: Callable[[Dispatch], tuple[float, bool]], calls: int, repeats: int
    ) -> list[float]:
        """`run` issues a spin and the calls, and returns their seconds and if the spin lasted."""
        trips = min(FEWEST_TRIPS + TRIPS_PER_CALL * calls, self._most_trips)
        times: list[float] = []
        while len(times) < repeats:
            seconds, lasted = run(self._spin(trips))
            if lasted or trips == self._most_trips:
                times.append(seconds)
            else:
                trips = min(2 * trips, self._most_trips)
        return times

    def _spin(self, trips: int) -> Dispatch:
        return Dispatch(self._program, (self._sink,), struct.pack("4I", trips, 0, 0, 0), (1, 1, 1))

    def _trips_within_limit(self) -> int:
        """The host's clock can only overstate a spin, which errs on the safe side."""
        runtime, seconds = self._runtime, []
        recording = runtime.record([self._spin(FEWEST_TRIPS)])
        try:
            for _ in range(2):  # The first may wait for earlier work, or finish compiling.
                start = perf_counter()
                runtime.submit([recording])
                runtime.synchronize()
                seconds.append(perf_counter() - start)
        finally:
            runtime.release(recording)
        return min(int(FEWEST_TRIPS * MOST_SECONDS / min(seconds)), MOST_TRIPS)
