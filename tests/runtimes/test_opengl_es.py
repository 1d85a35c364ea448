"""A driver with OpenGL ES 3.1 and too old a desktop OpenGL, as a Raspberry Pi has."""

import pytest

from support.machine import open_device
from support.processes import run_python

pytestmark = pytest.mark.runtime("opengl")

ONLY_ES = {"MESA_GL_VERSION_OVERRIDE": "3.1", "MESA_GLES_VERSION_OVERRIDE": "3.1"}
OPEN = """
import numpy as np, pytest, axisfold as af
device = next(each for each in af.devices() if "OpenGL ES 3.1" in each.description)
x = np.arange(2 * 6 * 5 * 7, dtype=np.float32).reshape(2, 6, 5, 7) % 101
plan = af.plan("sum", x.shape, x.dtype, 1, device=device)
"""
REDUCE = """
from support.round_trips import TEXTURE_FORMATS, check_buffer_round_trip, check_texture_round_trip
from axisfold.runtimes.opengl import find_adapters
runtime = next(each for each in find_adapters() if "OpenGL ES" in each.description).open()
check_buffer_round_trip(runtime, 4099, 48)
for format in TEXTURE_FORMATS:
    check_texture_round_trip(runtime, format)
for layout in ("buffer", "tflite-texture2d", "tflite-texture-array", "executorch-channels"):
    result = af.max(af.asarray(x, device, layout=layout), axis=2, keepdims=True)
    assert result.layout == layout
    np.testing.assert_array_equal(result.numpy(), x.max(axis=2, keepdims=True))
assert min(plan.time([af.asarray(x, device)], calls=2, repeats=1)) > 0
"""
WITHOUT_EXTENSIONS = """
with pytest.raises(af.UnsupportedError, match="GL_EXT_disjoint_timer_query"):
    plan.time([af.asarray(x, device)], calls=2, repeats=1)
np.testing.assert_array_equal(plan(x), x.sum(axis=1))
"""


@pytest.fixture(autouse=True)
def needs_mesa():
    if "Mesa" not in open_device("opengl").description:
        pytest.skip("only Mesa can be told to lower its versions")


def test_it_copies_reduces_and_times():
    run_python("-c", OPEN + REDUCE, **ONLY_ES)


def test_with_no_clock_it_still_reduces():
    hidden = "-GL_EXT_disjoint_timer_query"
    run_python("-c", OPEN + WITHOUT_EXTENSIONS, MESA_EXTENSION_OVERRIDE=hidden, **ONLY_ES)


def test_an_older_version_says_what_it_lacks():
    output = run_python(
        "-m", "axisfold", "devices", **ONLY_ES | {"MESA_GLES_VERSION_OVERRIDE": "3.0"}
    )
    assert "opengl is unavailable" in output and "no OpenGL ES 3.1" in output
