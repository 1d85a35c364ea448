"""How long a wait keeps asking the device before it lets the thread sleep."""

from axisfold.planning.device.limits import Limits

#: On an H100's host, waking took 30 us after a short sleep and 400 us after a long one.
DISCRETE_SECONDS = 50e-3
#: Other GPUs share their power with the CPU.
INTEGRATED_SECONDS = 200e-6


def polling_seconds(limits: Limits) -> float:
    """Zero for a software driver, which needs the core that polling would take."""
    if not limits.is_gpu:
        return 0.0
    return DISCRETE_SECONDS if limits.device_class == "discrete" else INTEGRATED_SECONDS
