"""`axisfold.tune`."""

from collections.abc import Sequence

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.plan import Plan
from axisfold.engine.memory.pool import Memory
from axisfold.engine.tuning.cache import save_schedule
from axisfold.engine.tuning.search import fastest_schedule
from axisfold.engine.tuning.timing import rotation_length
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import random_input
from axisfold.errors import InvalidValueError, UnsupportedError


def tune(plan: Plan) -> Plan:
    """Time a plan's candidate schedules on its device, check their results, and save the fastest.

    From then on the same reduction uses it on this device and driver, in other processes too.
    Returns the tuned plan, whose `tuning` has the timings.
    """
    if not isinstance(plan, Plan):
        raise InvalidValueError(f"tune takes a plan from axisfold.plan, not {type(plan).__name__}")
    device, problem, source = plan.device, plan.problem, plan.problem.source
    if device is None or device.api == "numpy":
        raise UnsupportedError("tuning needs a device with a driver; plan with device=")
    if plan._forced:
        raise InvalidValueError("tuning chooses the strategy; plan without strategy=")
    values = random_input(problem)
    checker = Checker(problem, values)
    first = asarray(values, device, layout=source.layout_name, quant=source.quant)
    inputs = [
        first,
        *(first.copy() for _ in range(1, rotation_length(source.nbytes, device.is_gpu))),
    ]

    def is_right(memories: Sequence[Memory]) -> bool:
        pairs = zip(problem.results, memories, strict=True)
        return checker.judge([Array(*pair, device).numpy() for pair in pairs]).correct

    schedule, tuning = fastest_schedule(device, problem, [x._memory for x in inputs], is_right)
    if schedule is not None:
        save_schedule(device, problem, schedule)
        for each in list(device.hardware.devices.values()):
            each.plans.clear()
    tuned = plan._replanned()
    tuned.tuning = tuning
    return tuned
