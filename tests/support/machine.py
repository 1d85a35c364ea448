"""The drivers and tools of this machine. One that is missing skips a test, but fails it in CI."""

import importlib
import os
import shutil
from functools import cache
from typing import NoReturn

import pytest

import axisfold as af

RUNTIMES = ("webgpu", "opencl", "vulkan", "opengl")


def missing(reason: str) -> NoReturn:
    if os.environ.get("CI", "").lower() in ("1", "true"):
        pytest.fail(f"CI must have every driver and tool: {reason}", pytrace=False)
    pytest.skip(reason)


@cache
def open_device(name: str):
    """The device of this name. An API's name alone means its real GPU, if it has one."""
    try:
        first = af.device(name)
    except af.DeviceError as error:
        missing(str(error))
    if first.is_gpu:
        return first
    return next((device for device in af.devices() if device.api == name and device.is_gpu), first)


def first_runtime(find_adapters):
    try:
        return find_adapters()[0].open()
    except af.DeviceError as error:
        missing(str(error))


def needs_module(name: str):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        missing(str(error))


def find_program(name: str, package: str) -> str:
    return shutil.which(name) or missing(f"{name} is not on PATH; install {package}")
