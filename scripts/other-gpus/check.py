"""Compiles the planner's kernels for GPUs that are not here, and fails if any spills registers.

The status is 1 if a shader spills or does not compile, and 2 if the check could not be made.
"""

import argparse
import contextlib
import fnmatch
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import track

import report
from cases import Cases, sample, workloads
from compiling import Compiler
from gpus import FOLDER, GPUS, CheckError, Gpu
from planning import plan_cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gpu", action="append", choices=GPUS, help="only this GPU; may be repeated")
    add("--sample", type=int, default=200, metavar="N", help="random cases (default: 200)")
    add("--seed", type=int, default=0, metavar="N", help="of the random cases (default: 0)")
    add("--only", action="append", metavar="PATTERN", help="cases by name, such as 'sample-*'")
    add("--list", action="store_true", help="show each bad shader's problem and schedule")
    options = parser.parse_args()
    if options.sample < 0:
        parser.error("--sample must be 0 or more")
    try:
        cases = _matching(workloads() | sample(options.sample, options.seed), options.only or ["*"])
        cache = _fetch()
        gpus = [GPUS[name] for name in dict.fromkeys(options.gpu or GPUS)]
        rows = [row for gpu in gpus for row in _check(gpu, cases, cache)]
    except CheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(*report.table(rows, cases), sep="\n")
    if not any(row.faults for row in rows):
        return 0
    if options.list:
        print("", *report.faults(rows, cases), sep="\n")
    else:
        print("Some shaders spill or do not compile; --list shows them.", file=sys.stderr)
    return 1


def _matching(cases: Cases, patterns: list[str]) -> Cases:
    names = set()
    for pattern in patterns:
        if not (matches := fnmatch.filter(cases, pattern)):
            raise CheckError(f"no case matches {pattern!r}; try a workload's name, or sample-0")
        names.update(matches)
    return {name: case for name, case in cases.items() if name in names}


def _fetch() -> Path:
    fetch = subprocess.run([FOLDER / "fetch"], stdout=subprocess.PIPE, text=True)
    if fetch.returncode:
        raise CheckError("could not fetch Mesa's drivers")
    return Path(fetch.stdout.splitlines()[-1])


def _check(gpu: Gpu, cases: Cases, cache: Path) -> list[report.Row]:
    rows = []
    console = Console(stderr=True)
    with contextlib.closing(Compiler(gpu, cache)) as compiler:
        for planned_for in gpu.planned_for:
            planned = plan_cases(gpu, planned_for, cases)
            if not planned.shaders:
                raise CheckError(f"{gpu.name} ({planned_for}) can serve none of these cases")
            texts = track(
                planned.shaders,
                f"{gpu.name} ({planned_for})",
                console=console,
                transient=True,
                disable=not console.is_terminal,
            )
            compiled = {text: compiler.compile(text) for text in texts}
            rows.append(
                report.Row(gpu, compiler.device, compiler.version, planned_for, planned, compiled)
            )
    return rows


if __name__ == "__main__":
    sys.exit(main())
