"""Options and fixtures for the whole suite."""

import os
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.machine import RUNTIMES, open_device  # noqa: E402
from support.sweeps import parametrize_sweep  # noqa: E402
from support.tools import oclgrind, validated_device  # noqa: E402, F401


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="larger samples, and the slow tests")
    parser.addoption("--every-combination", action="store_true", help="no sampling: many hours")
    parser.addoption("--sample", default="", metavar="WORD", help="draw other samples")
    parser.addoption(
        "--devices",
        default=",".join(RUNTIMES),
        metavar="A,B",
        help="the devices to test, such as vulkan,opencl:1 (default: one of each API)",
    )
    parser.addoption(
        "--kernel-cache",
        metavar="DIR",
        help="keep compiled kernels here between runs (default: a temporary folder)",
    )


def pytest_configure(config):
    # Parallel workers inherit the environment, and so share what they compile.
    if hasattr(config, "workerinput"):
        return
    scratch = tempfile.mkdtemp(prefix="axisfold-tests-")
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    cache = Path(config.option.kernel_cache or scratch).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    os.environ["AXISFOLD_CACHE_DIR"] = str(cache / "axisfold")
    os.environ["XDG_CACHE_HOME"] = str(cache)  # the drivers' own caches
    os.environ.setdefault("XDG_RUNTIME_DIR", scratch)  # Mesa complains without one
    os.environ.pop("AXISFOLD_DEVICE", None)


def pytest_generate_tests(metafunc):
    devices = metafunc.config.option.devices.split(",")
    if sweep := metafunc.definition.get_closest_marker("sweep"):
        parametrize_sweep(metafunc, devices, *sweep.args, **sweep.kwargs)
    elif "device" in metafunc.fixturenames:
        if metafunc.definition.get_closest_marker("one_runtime"):
            devices = _in_turn(devices, metafunc)
        metafunc.parametrize("device", devices, indirect=True)
    elif "any_device" in metafunc.fixturenames:
        metafunc.parametrize("any_device", [*dict.fromkeys([*devices, "numpy"])], indirect=True)


def _in_turn(devices, metafunc):
    """In the quick run one, and not OpenCL's, whose CPU compiler is slow."""
    option = metafunc.config.option
    quick = [name for name in devices if not name.startswith("opencl")] or devices
    turn = zlib.crc32((metafunc.function.__name__ + option.sample).encode())
    return devices if option.long else [quick[turn % len(quick)]]


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        apis = {name.partition(":")[0] for name in config.option.devices.split(",")}
        if any(marker.args[0] not in apis for marker in item.iter_markers("runtime")):
            return False
        return config.option.long or not item.get_closest_marker("long")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture
def device(request):
    """One device of each runtime in turn: a real GPU where there is one."""
    return open_device(request.param)


@pytest.fixture
def any_device(request):
    """Those, and the `numpy` device."""
    return open_device(request.param)


@pytest.fixture(scope="session")
def long(request):
    """Whether this is the long run."""
    return request.config.option.long
