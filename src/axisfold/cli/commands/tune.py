"""`axisfold tune`."""

from typing import Annotated

import typer

import axisfold as af
from axisfold.cli.benchmarking.measuring import plan_workload
from axisfold.cli.benchmarking.rounds import Round
from axisfold.cli.benchmarking.workloads import EVERY_FILE, load_workloads
from axisfold.cli.options import (
    OP_HELP,
    DevicesOption,
    OnlyOption,
    WorkloadsOption,
    open_devices,
    option,
)
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import show_table, working_on
from axisfold.errors import InvalidValueError

NUMERIC = ("candidates", "default us", "tuned us", "speedup")


def tune(
    reduction: Reduction,
    op: Annotated[str | None, typer.Argument(metavar="[OP]", help=OP_HELP)] = None,
    shape: Annotated[
        str | None, option("--shape", "SHAPE", "The input's shape, such as 1x128x36864.")
    ] = None,
    workloads: WorkloadsOption = None,
    only: OnlyOption = None,
    device: DevicesOption = None,
) -> None:
    """Time the candidate schedules, and save the fastest for this device and driver.

    It tunes one reduction, given OP and --shape, or else the workloads.

    Example: axisfold tune mean --shape 1x128x36864 --axis 1
    """
    if reduction.strategy is not None:
        raise InvalidValueError("tuning chooses the strategy; leave out --strategy")
    devices = open_devices(device, reduction.profile)
    if op is None and shape is None:
        if reduction != Reduction(profile=reduction.profile):
            raise InvalidValueError("options such as --axis and --dtype need OP and --shape")
        rows, run = [], Round()
        for workload in load_workloads(workloads, only or (), EVERY_FILE):
            for each in devices:
                with run.attempt(workload.name, each.name):
                    rows.append([workload.name, each.name, *_tune(plan_workload(workload, each))])
        _show(rows)
        run.finish(len(rows))
    elif op is None or shape is None or workloads or only:
        raise InvalidValueError("give both OP and --shape, or neither to tune the workloads")
    else:
        plans = {each.name: reduction.plan(op, parse_shape(shape), each.name) for each in devices}
        with working_on(f"Tuning {op}"):
            rows = [[f"{op} {shape}", name, *_tune(plan)] for name, plan in plans.items()]
        _show(rows)


def _tune(plan: af.Plan) -> list[str]:
    tuned = af.tune(plan)
    tuning = tuned.tuning
    assert tuning is not None
    return [
        tuned.strategy,
        str(tuning.candidates),
        f"{tuning.default_us:,.1f}",
        f"{tuning.tuned_us:,.1f}",
        f"{tuning.default_us / tuning.tuned_us:.2f}" if tuning.tuned_us else "-",
    ]


def _show(rows: list[list[str]]) -> None:
    if rows:
        show_table(["workload", "device", "strategy", *NUMERIC], rows, NUMERIC)
