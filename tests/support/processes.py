"""Fresh interpreters, for what a driver reads from the environment or only prints."""

import json
import os
import subprocess
import sys
from pathlib import Path

import axisfold as af

TESTS = Path(__file__).parent.parent


def run_python(*arguments: str, **environment: str) -> str:
    """All that the process printed. It must succeed."""
    paths = [str(Path(af.__file__).parent.parent), str(TESTS), os.environ.get("PYTHONPATH")]
    process = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    assert process.returncode == 0, f"with {environment}:\n{process.stdout[-6000:]}"
    return process.stdout


def replay(device_name: str, cases: list, **environment: str) -> str:
    """Check each case under this environment, and return the output."""
    output = run_python("-m", "support.replay", device_name, *map(json.dumps, cases), **environment)
    assert f"{len(cases)} passed" in output
    return output
