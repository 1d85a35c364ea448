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
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.errors import InvalidValueError, UnsupportedError


def tune(plan: Plan) -> Plan:
    """Time a plan's candidate schedules on its device, check their results, and save the fastest.

    From then on the same reduction uses it on this device and driver, in other processes too.
    Returns the tuned plan, whose `tuning` has the timings.
    """
    if not isinstance(plan, Plan):
        raise InvalidValueError(f"tune takes a plan from axisfold.plan, not {type(plan).__name__}")
    device, problem = plan.device, plan.problem
    if device is None or device.api == "numpy":
        raise UnsupportedError("tuning needs a device with a driver; plan with device=")
    if plan.dimensions:
        raise UnsupportedError("tuning is for one shape; give a Dim's typical= instead")
    if plan._forced:
        raise InvalidValueError("tuning chooses the strategy; plan without strategy=")
    values = random_inputs(problem)
    checker = Checker(problem, *values)
    first = [
        asarray(own, device, layout=each.tensor.layout_name, quant=each.tensor.quant)
        for each, own in zip(problem.inputs, values, strict=True)
    ]
    turns = rotation_length(sum(each.tensor.nbytes for each in problem.inputs), device.is_gpu)
    rotation = [first, *([x.copy() for x in first] for _ in range(1, turns))]

    def is_right(memories: Sequence[Memory]) -> bool:
        pairs = zip(problem.results, memories, strict=True)
        return checker.judge([Array(*pair, device).numpy() for pair in pairs]).correct

    schedule, tuning = fastest_schedule(
        device, problem, [[x._memory for x in turn] for turn in rotation], is_right
    )
    if schedule is not None:
        save_schedule(device, problem, schedule)
        for each in list(device.hardware.devices.values()):
            each.plans.clear()
    tuned = plan._replanned()
    tuned.tuning = tuning
    return tuned
