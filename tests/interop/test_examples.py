"""The Python examples, run as a user would."""

import pytest

from export.paths import EXAMPLES
from support.machine import needs_module, open_device
from support.processes import run_python

PRINTED = {
    "opencl": ("pyopencl_columns.py", "mean: 0.0 10.0 20.0\nstd: 1.0 2.0 3.0\n"),
    "webgpu": ("wgpu_contrast_limits.py", "contrast limits: 300 4000\n"),
    "opengl": ("moderngl_exposure.py", "mean colour: 0.60 0.70 0.90\n"),
}


@pytest.mark.parametrize("api", [pytest.param(a, marks=pytest.mark.runtime(a)) for a in PRINTED])
def test_an_example_prints_its_answer(api):
    open_device(api)
    name, answer = PRINTED[api]
    assert answer in run_python(str(EXAMPLES / name))


@pytest.mark.runtime("webgpu")
def test_pygfx_draws_a_projection_that_never_reached_the_host():
    open_device("webgpu")
    needs_module("pygfx")
    assert (
        "contrast limits: 100 1000\ncontrast limits: 200 2000\ncontrast limits: 400 4000\n"
        "bytes that axisfold downloaded: 24\n"
        "volume: ball 255, ground 0\nprojection: ball 255, ground 0\n"
    ) in run_python(str(EXAMPLES / "pygfx_volume.py"))


@pytest.mark.one_runtime
def test_an_area_weighted_mean_is_xarrays_own(device):
    needs_module("xarray")
    printed = run_python(str(EXAMPLES / "xarray_weighted_mean.py"), AXISFOLD_DEVICE=device.name)
    assert "air: 15.3 15.5 15.7\nsea: 18.5 18.7 18.9\n" in printed
