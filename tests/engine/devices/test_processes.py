"""Forks, exits and real shortages of memory, each in a process of its own."""

import platform
import sys

import pytest

from support.machine import open_device
from support.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")


def test_a_forked_child_gets_an_error_and_a_busy_process_exits_in_silence(device):
    output = run_python("-m", "engine.lives", "fork_then_exit_busy", device.name)
    assert output == "child done\nparent done\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs on_exit")
def test_a_forked_child_keeps_its_status_and_output_but_not_the_parents_exit_handlers(request):
    name = open_device(request.config.option.devices.split(",")[0]).name
    code = f"""
import ctypes, os, sys, axisfold
axisfold.device({name!r})
libc, text = ctypes.CDLL(None), ctypes.c_void_p
libc.strdup.restype = text
libc.__cxa_atexit(libc.puts, text(libc.strdup(b"handler")), None)
if not os.fork():
    libc.puts(b"child")
    sys.exit(3)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
"""
    assert run_python("-W", "ignore", "-c", code) == "child\nhandler\n"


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
