"""Forks, exits and real shortages of memory, each in a process of its own."""

import sys

import pytest

from support.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")


def test_a_forked_child_gets_an_error_and_a_busy_process_exits_in_silence(device):
    output = run_python("-m", "engine.lives", "fork_then_exit_busy", device.name)
    assert output == "child done\nparent done\n"


@pytest.mark.long
def test_a_child_forked_before_any_driver_loads_its_own(device):
    code = f"""
import os, axisfold
if not os.fork():
    print(axisfold.device({device.name!r}).name, axisfold.asarray([7], {device.name!r}).item())
else:
    assert os.wait()[1] == 0
"""
    assert run_python("-c", code) == f"{device.name} 7\n"


@pytest.mark.long
def test_a_driver_that_runs_out_of_memory_recovers(device):
    if device.is_gpu:
        pytest.skip("a limit on the process does not limit a GPU's memory")
    assert "recovered" in run_python("-m", "engine.lives", "run_out_of_memory", device.name)
