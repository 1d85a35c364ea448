"""What differs on systems that the tests do not run on: wheels, and the names of loaders."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.machine import open_device
from support.processes import run_python

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
WITHOUT_PYOPENCL = """
import sys
sys.modules["pyopencl"] = None
from axisfold.cli.main import main
assert main(["devices"]) == 0
assert main(["reduce", "sum", "--random", "4x5", "--check"]) == 0
"""
#: Runs the package's own search for a loader, with its names made ones that no system has.
WITH_A_RENAMED_LOADER = """
import importlib.machinery as machinery
get_code = machinery.SourceFileLoader.get_code
def renaming(loader, name):
    code = get_code(loader, name)
    if name != "vulkan._vulkan":
        return code
    is_names = lambda value: isinstance(value, tuple) and "vulkan-1.dll" in value
    assert any(map(is_names, code.co_consts))
    return code.replace(co_consts=tuple(("absent",) if is_names(c) else c for c in code.co_consts))
machinery.SourceFileLoader.get_code = renaming
import axisfold as af
assert af.sum([1, 2, 3], device="vulkan") == 6
"""


@pytest.mark.parametrize(
    ("system", "with_wheels", "without"),
    [
        ("linux", ("x86_64", "aarch64"), ("armv7l", "riscv64")),
        ("darwin", ("x86_64", "arm64"), ()),
        ("win32", ("AMD64",), ("ARM64", "x86")),
        ("android", (), ("aarch64",)),
    ],
)
def test_pyopencl_is_required_only_where_it_has_wheels(system, with_wheels, without):
    required = map(Requirement, PROJECT["dependencies"])
    (marker,) = (each.marker for each in required if each.name == "pyopencl")
    for machine in (*with_wheels, *without):
        is_required = marker.evaluate({"sys_platform": system, "platform_machine": machine})
        assert is_required == (machine in with_wheels), machine


def test_it_works_without_pyopencl():
    output = run_python("-c", WITHOUT_PYOPENCL)
    assert "opencl is unavailable: pyopencl is not installed" in output and "check passed" in output


@pytest.mark.runtime("opencl")
def test_windows_takes_the_loader_that_pyopencl_imports(tmp_path):
    open_device("opencl")
    from axisfold.runtimes.opencl.library import windows_loader

    extension, bundled = tmp_path / "pyopencl/_cl.pyd", tmp_path / "pyopencl.libs/OpenCL-9c0d.dll"
    for file in (extension, bundled, bundled.with_name("opencl-stale.dll")):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(b"MZ\0OpenCL.dll\0")
    assert windows_loader(extension) == "OpenCL"
    extension.write_bytes(b"MZ\0opencl-9c0d.dll\0")
    assert windows_loader(extension) == str(bundled)


@pytest.mark.runtime("vulkan")
@pytest.mark.skipif(sys.platform != "linux", reason="it finds the real loader through /proc")
def test_a_vulkan_loader_under_another_name(tmp_path):
    open_device("vulkan")
    mapped = Path("/proc/self/maps").read_text().split()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libvulkan.1.dylib").symlink_to(next(p for p in mapped if "/libvulkan.so" in p))
    run_python("-c", WITH_A_RENAMED_LOADER, VULKAN_SDK=str(tmp_path))
