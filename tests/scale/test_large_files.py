"""A 4 GiB file through the command. It is sparse, so it takes no room on the disk."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

from support.footprint import anonymous_bytes

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

MIB = 1 << 20
SIDE = 1 << 15
SAMPLE_SECONDS = 0.005


def measured_sum(folder, device, rows, dtype, fortran_order):
    """The peak of anonymous memory, and the CPU seconds, for the sums of a file's columns."""
    source, output = folder / "x.npy", folder / "sums.npy"
    x = np.lib.format.open_memmap(source, "w+", dtype, (rows, SIDE), fortran_order)
    marked = np.linspace(0, rows - 1, 200, dtype=int), np.linspace(0, SIDE - 1, 200, dtype=int)
    x[marked] = 3
    del x
    arguments = ["reduce", "sum", source, "--axis", "0", "-o", output, "--device", device]
    command = [sys.executable, "-m", "axisfold", *arguments]
    if device != "numpy":
        # Fill the kernel cache. PoCL's compiler would add 110 MiB to whichever size missed it.
        subprocess.run(command, check=True)
        output.unlink()
    with subprocess.Popen(command) as process:
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(SAMPLE_SECONDS)
    _, status, usage = ended
    assert status == 0
    source.unlink()
    np.testing.assert_array_equal(np.load(output), 3 * np.bincount(marked[1]))
    return peak, usage.ru_utime + usage.ru_stime


def check_footprint(folder, device, dtype, fortran_order):
    (start_up, idle), (tenth, short), (whole, long) = (
        measured_sum(folder, device, rows, dtype, fortran_order) for rows in (8, SIDE // 10, SIDE)
    )
    print(
        f"beyond start-up, {device} took {(tenth - start_up) // MIB} MiB and {short - idle:.1f} s "
        f"for a tenth, and {(whole - start_up) // MIB} MiB and {long - idle:.1f} s for 4 GiB"
    )
    assert whole - start_up < 512 * MIB
    assert whole - tenth < 64 * MIB


FORMS = pytest.mark.parametrize(("dtype", "fortran_order"), [("<f4", False), (">f4", True)])


@FORMS
def test_four_gibibytes_on_a_device(device, tmp_path, dtype, fortran_order):
    check_footprint(tmp_path, device.name, dtype, fortran_order)


@FORMS
def test_four_gibibytes_on_numpy(tmp_path, dtype, fortran_order):
    check_footprint(tmp_path, "numpy", dtype, fortran_order)
