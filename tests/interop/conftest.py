"""The users' own devices."""

import contextlib

import pytest

from interop.owners import ModernGl, OpenCl, Wgpu


@pytest.fixture(scope="module")
def wgpu_owner():
    with contextlib.closing(Wgpu()) as owner:
        yield owner


@pytest.fixture(scope="module")
def gl_owner():
    with contextlib.closing(ModernGl()) as owner:
        yield owner


@pytest.fixture(scope="module")
def cl_owner():
    return OpenCl()


@pytest.fixture(scope="module")
def every_format_owner():
    """WebGPU itself lets shaders write few R and RG formats."""
    features = "texture-adapter-specific-format-features", "texture-format16bit-norm"
    with contextlib.closing(Wgpu(*features, "timestamp-query")) as owner:
        yield owner


@pytest.fixture(
    params=[
        pytest.param("every_format_owner", id="wgpu", marks=pytest.mark.runtime("webgpu")),
        pytest.param("gl_owner", id="moderngl", marks=pytest.mark.runtime("opengl")),
        pytest.param("cl_owner", id="pyopencl", marks=pytest.mark.runtime("opencl")),
    ]
)
def viewer(request):
    """An owner of textures."""
    return request.getfixturevalue(request.param)


@pytest.fixture(
    params=[
        pytest.param("wgpu_owner", id="wgpu", marks=pytest.mark.runtime("webgpu")),
        pytest.param("gl_owner", id="moderngl", marks=pytest.mark.runtime("opengl")),
    ]
)
def owner(request):
    return request.getfixturevalue(request.param)
