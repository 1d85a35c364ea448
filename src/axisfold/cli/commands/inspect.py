"""`axisfold inspect`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

import axisfold as af
from axisfold.cli.benchmarking.measuring import Rotation, seconds_per_call
from axisfold.cli.dimensions import parse_dims
from axisfold.cli.models import (
    NODE_HEADINGS,
    DimsOption,
    InputsOption,
    JsonOption,
    ModelArgument,
    node_cells,
    node_json,
    read_inputs,
)
from axisfold.cli.options import DeviceOption, ProfileOption, open_device
from axisfold.cli.terminal import plain, say, show_table, working_on
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.frontends.models import find_reductions, format_of
from axisfold.frontends.node import Node
from axisfold.frontends.trouble import Trouble
from axisfold.operations.task import Task
from axisfold.planning.device.profiles import profile_limits


@dataclass
class Finding:
    node: Node
    trouble: list[Trouble]
    plan: af.Plan | None = None
    refusal: str | None = None
    us: float | None = None

    @property
    def summary(self) -> str:
        if self.plan is None:
            return f"refused: {self.refusal}"
        passes = len(self.plan.passes)
        text = f"{self.plan.strategy}, {passes} {'pass' if passes == 1 else 'passes'}"
        return f"{text}, then {self.node.afterwards}" if self.node.afterwards else text

    def as_json(self) -> dict[str, Any]:
        plan = self.plan and {
            "strategy": self.plan.strategy,
            "passes": len(self.plan.passes),
            "scratch_bytes": self.plan.scratch_bytes,
            "afterwards": self.node.afterwards,
        }
        return node_json(self.node) | {
            "plan": plan,
            "refusal": self.refusal,
            "us": None if self.us is None else round(self.us, 3),
            "trouble": [vars(each) for each in self.trouble],
        }


def inspect(
    model: ModelArgument,
    dim: DimsOption = None,
    inputs: InputsOption = None,
    device: DeviceOption = None,
    profile: ProfileOption = None,
    time: Annotated[
        bool, typer.Option("--time", help="Time each plan on the device, with resident data.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List a model's reductions, with a plan for each, and the trouble in its own GPU runtime.

    With --profile, and neither --device nor --time, it needs no GPU and no driver.

    Example: axisfold inspect model.onnx --dim batch=1 --profile mali
    """
    model_format, dims, feeds = format_of(model), parse_dims(dim), read_inputs(inputs)
    target = None
    if profile is None or device or time:
        target = open_device(device, profile)
    else:
        profile_limits(profile)  # refuses a misspelling before the model is read
    with working_on(f"inspecting {model}"):
        nodes = find_reductions(model, dims, fused=True, inputs=feeds)
        findings = [Finding(node, model_format.find_trouble(node)) for node in nodes]
        for finding in findings:
            try:
                finding.plan = finding.node.plan(target, profile)
            except af.UnsupportedError as error:
                finding.refusal = str(error)
        if time and target:
            _time_plans(findings)
    name = target.name if target else None
    if as_json:
        report = {"model": str(model), "device": name, "profile": profile}
        listed = [finding.as_json() for finding in findings]
        say(json.dumps(report | {"runtime": model_format.gpu_runtime, "nodes": listed}, indent=1))
    elif not findings:
        say(f"{plain(model)} has no reductions.")
    else:
        _show_findings(findings, time)
        planned = sum(finding.plan is not None for finding in findings)
        where = ", ".join(filter(None, [name, profile and f"profile {profile}"]))
        say(f"\n{planned} of {len(findings)} reductions have a plan for {where}.")
        _explain_trouble(findings, model_format.gpu_runtime)


def _time_plans(findings: Sequence[Finding]) -> None:
    # A model repeats its layers, so most of its problems come up again.
    timed: dict[Task, float] = {}
    for finding in findings:
        if plan := finding.plan:
            if plan.problem not in timed:
                inputs = Rotation(plan, random_inputs(plan.problem))
                inputs.result(plan)
                timed[plan.problem] = seconds_per_call(plan, inputs) * 1e6
            finding.us = timed[plan.problem]


def _show_findings(findings: Sequence[Finding], with_times: bool) -> None:
    def row(finding: Finding) -> list[str]:
        times = ["-" if finding.us is None else f"{finding.us:,.1f}"] * with_times
        labels = ", ".join(each.kind for each in finding.trouble) or "-"
        return [*node_cells(finding.node), finding.summary, *times, labels]

    headings = [*NODE_HEADINGS, "plan", *["us"] * with_times, "trouble"]
    show_table(headings, map(row, findings), numeric=["us"])


def _explain_trouble(findings: Sequence[Finding], runtime: str) -> None:
    names: dict[Trouble, list[str]] = {}
    for finding in findings:
        for each in finding.trouble:
            names.setdefault(each, []).append(finding.node.name)
    if names:
        say(f"Known trouble in {runtime}:")
    for each, (first, *others) in names.items():
        more = f" and {len(others)} more" if others else ""
        say(f"  {each.kind} ({plain(first)}{more}): {each.explanation}")
