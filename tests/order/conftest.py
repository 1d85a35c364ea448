"""These kernels are slow to compile, so most tests take one device, and between them take all."""

import zlib

import pytest

from support.machine import open_device


@pytest.fixture
def one_device(request):
    option = request.config.option
    names = option.devices.split(",")
    quick = [name for name in names if not name.startswith("opencl")] or names
    return open_device(quick[zlib.crc32((request.node.name + option.sample).encode()) % len(quick)])
