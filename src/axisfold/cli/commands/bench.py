"""`axisfold bench`."""

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.cli.benchmarking.measuring import (
    Case,
    Measurement,
    Rotation,
    measure,
    plan_workload,
)
from axisfold.cli.benchmarking.rounds import Round
from axisfold.cli.benchmarking.workloads import EVERY_FILE, load_workloads
from axisfold.cli.files.writing import check_writable, write_json
from axisfold.cli.options import (
    DevicesOption,
    LayoutOption,
    OnlyOption,
    OutLayoutOption,
    ProfileOption,
    StrategyOption,
    WorkloadsOption,
    open_devices,
    option,
)
from axisfold.cli.terminal import show_table
from axisfold.planning.schedule.schedule import STRATEGIES
from axisfold.planning.tasks import check_strategy
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import as_layout


@dataclass(frozen=True)
class Row:
    name: str
    device: str
    planned: Measurement
    forced: dict[str, Measurement]

    def wrong_results(self) -> list[str]:
        return [
            f"{self.name} on {self.device} ({measurement.strategy}): {measurement.verdict.message}"
            for measurement in (self.planned, *self.forced.values())
            if not measurement.verdict.correct
        ]

    def as_json(self) -> dict[str, Any]:
        forced = {name: measurement.as_json() for name, measurement in self.forced.items()}
        row = {"name": self.name, "device": self.device, **self.planned.as_json()}
        return row | {"strategies": forced} if forced else row


def bench(
    workloads: WorkloadsOption = None,
    only: OnlyOption = None,
    device: DevicesOption = None,
    json: Annotated[Path | None, option("--json", "OUT", "Also save the rows as JSON.")] = None,
    strategies: Annotated[
        bool, typer.Option("--strategies", help="Also time each strategy, side by side.")
    ] = False,
    strategy: StrategyOption = None,
    profile: ProfileOption = None,
    dtype: Annotated[
        str | None, option("--dtype", "DTYPE", "Give every workload this dtype.")
    ] = None,
    layout: LayoutOption = None,
    out_layout: OutLayoutOption = None,
) -> None:
    """Check and time reductions from real models.

    Times come from the device's clock, over back-to-back calls whose inputs rotate past the cache.

    Example: axisfold bench --device vulkan --device opencl --only 'resnet*'
    """
    check_strategy(strategy)
    if json is not None:
        check_writable(json)
    overrides = _overrides(dtype, layout, out_layout)
    chosen = load_workloads(workloads, only or (), EVERY_FILE)
    devices = open_devices(device, profile)
    rows: list[Row] = []
    run = Round()
    try:
        for workload in chosen:
            case = Case(dataclasses.replace(workload, **overrides))
            for each in devices:
                with run.attempt(workload.name, each.name):
                    rows.append(_measure_row(case, each, strategy, strategies))
                    run.failures += rows[-1].wrong_results()
    finally:  # an interrupted run still reports what it has measured
        if rows:
            if json is not None:
                write_json(json, [row.as_json() for row in rows])
            _show(rows, STRATEGIES if strategies else ())
    run.finish(len(rows))


def _overrides(dtype: str | None, layout: str | None, out_layout: str | None) -> dict[str, Any]:
    """The fields that replace each workload's own. A typo fails here, not once for each row."""
    given = {"dtype": dtype, "layout": layout, "out_layout": out_layout}
    overrides = {field: value for field, value in given.items() if value is not None}
    for field, value in overrides.items():
        (as_dtype if field == "dtype" else as_layout)(value)
    return overrides


def _measure_row(case: Case, device: af.Device, strategy: str | None, each_strategy: bool) -> Row:
    workload = case.workload
    plan = plan_workload(workload, device, strategy)
    inputs = Rotation(plan, case.values)
    planned = measure(plan, inputs, case.checker)
    forced: dict[str, Measurement] = {}
    for name in STRATEGIES if each_strategy else ():
        with contextlib.suppress(af.UnsupportedError):
            forced[name] = measure(plan_workload(workload, device, name), inputs, case.checker)
    return Row(workload.name, device.name, planned, forced)


def _show(rows: list[Row], strategies: tuple[str, ...]) -> None:
    forced_headings = [f"{name} us" for name in strategies]
    show_table(
        ["workload", "device", "us", "GB/s", "strategy", "dispatches", "result", *forced_headings],
        (
            [
                row.name,
                row.device,
                f"{row.planned.us:,.1f}",
                f"{row.planned.gbps:,.1f}",
                row.planned.strategy,
                row.planned.dispatches,
                "WRONG" if row.wrong_results() else "correct",
                *(
                    f"{row.forced[name].us:,.1f}" if name in row.forced else "-"
                    for name in strategies
                ),
            ]
            for row in rows
        ),
        numeric=["us", "GB/s", "dispatches", *forced_headings],
    )
