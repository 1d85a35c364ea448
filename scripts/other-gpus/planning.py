"""Asks the planner for its kernels. It has a process of its own, where it sees the pretend GPU."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import axisfold as af
from axisfold.operations.definition import INPUT_NAMES
from cases import Cases
from gpus import DEVICE, CheckError, Gpu


@dataclass(frozen=True)
class Planned:
    #: Each distinct shader's text, with the case and the schedule of every pass that uses it.
    shaders: dict[str, list[tuple[str, str]]]
    #: The cases that these limits cannot serve, such as float64 on a phone.
    refused: list[str]


def plan_cases(gpu: Gpu, planned_for: str, cases: Cases) -> Planned:
    # An empty cache, since a tuned schedule would stand in for the planner's.
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "planned.json")
        command = [sys.executable, __file__, planned_for, str(answer)]
        process = subprocess.run(
            gpu.command(*command) if planned_for == DEVICE else command,
            input=json.dumps(cases),
            env=os.environ | {"AXISFOLD_CACHE_DIR": folder},
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise CheckError(f"planning for {gpu.name} failed:\n{process.stderr.strip()}")
        return Planned(**json.loads(answer.read_text()))


def _plan_here(planned_for: str, cases: Cases) -> Planned:
    where: dict[str, Any] = {"profile": planned_for}
    if planned_for == DEVICE:
        where = {"device": af.device("vulkan")}
    planned = Planned({}, [])
    for name, arguments in cases.items():
        if "quant" in arguments:
            arguments["quant"] = af.Quant(*arguments["quant"])
        for further in arguments.keys() & INPUT_NAMES:
            arguments[further] = af.Spec(*arguments[further])
        try:
            plan = af.plan(**arguments, **where)
        except af.UnsupportedError:
            planned.refused.append(name)
            continue
        for number, (step, text) in enumerate(
            zip(plan.passes, plan.sources("vulkan"), strict=True)
        ):
            uses = planned.shaders.setdefault(text, [])
            if all(name != other for other, _ in uses):
                uses.append((name, f"pass {number}: {step!r}"))
    return planned


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(vars(_plan_here(sys.argv[1], json.load(sys.stdin)))))
