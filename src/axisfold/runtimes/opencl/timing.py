"""Times launches by the device's clock."""

from collections.abc import Sequence
from ctypes import c_void_p

import pyopencl as cl

from axisfold.runtimes.base import Dispatch
from axisfold.runtimes.opencl.programs import Launch, check_enqueued

SECONDS_PER_TICK = 1e-9


def time_run(
    queue: cl.CommandQueue, launches: Sequence[Launch], spin: Dispatch
) -> tuple[float, bool]:
    """Seconds from the start of the first launch to the end of the last, on a profiling queue.

    Only those two have events: each event adds timestamps, and so a gap, between two kernels.
    """
    pointer = c_void_p(queue.int_ptr)
    spinning = Launch(spin, pointer)
    try:
        spun = spinning.enqueue_with_event(pointer)
        queue.flush()
        first = last = launches[0].enqueue_with_event(pointer)
        for launch in launches[1:-1]:
            check_enqueued(launch.enqueuer(pointer)())
        if len(launches) > 1:
            last = launches[-1].enqueue_with_event(pointer)
        queue.flush()
    finally:
        queue.finish()
    lasted = last.profile.submit <= spun.profile.end
    return float(last.profile.end - first.profile.start) * SECONDS_PER_TICK, lasted
