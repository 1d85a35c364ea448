"""One broken API or adapter hides no other, and `axisfold devices` says what went wrong."""

import functools
import importlib
import json
from dataclasses import replace

import pytest

import axisfold as af
from axisfold.engine.devices import discovery
from axisfold.planning.device.limits import Limits
from axisfold.runtimes.base import Adapter
from support.command import succeeds
from support.machine import open_device


def broken(*_):
    raise ValueError("an odd answer")


@pytest.fixture(autouse=True)
def fresh_search(monkeypatch):
    monkeypatch.setattr(discovery, "_found", {})
    monkeypatch.setattr(discovery, "_faults", {})
    monkeypatch.setattr(discovery, "_best", functools.cache(discovery._best.__wrapped__))


@pytest.fixture
def working(request, monkeypatch):
    """An API with a real device. The search also asks "vulkan" or "opengl" first, to be broken."""
    api = open_device(request.config.option.devices.split(",")[0]).api
    monkeypatch.setattr(discovery, "APIS", ("opengl" if api == "vulkan" else "vulkan", api))
    return api


def pretend(monkeypatch, find_adapters):
    monkeypatch.setattr(f"axisfold.runtimes.{discovery.APIS[0]}.find_adapters", find_adapters)


def test_an_api_that_raises(working, monkeypatch):
    pretend(monkeypatch, broken)
    assert af.device().api == working
    assert "is unavailable: its driver failed (ValueError: an odd answer)" in succeeds("devices")
    with pytest.raises(af.DeviceError, match="an odd answer"):
        af.device(discovery.APIS[0])


def test_adapters_that_cannot_be_described_or_opened(working, monkeypatch):
    unopenable = Adapter("Odd GPU", "1", Limits(device_class="discrete"), broken)
    pretend(monkeypatch, lambda: [replace(unopenable, limits=None), unopenable])
    assert af.device().api == working
    skipped, unopened = json.loads(succeeds("devices", "--json"))["faults"]
    assert skipped.startswith("Odd GPU was skipped") and "an odd answer" in unopened
    assert unopened in succeeds("devices")
    with pytest.raises(af.DeviceError, match="an odd answer"):
        af.sum([1], device=discovery.APIS[0])


#: For each API: a module, its function that examines a device, and the list of devices.
LISTINGS = {
    "vulkan": ("hardware", "_inspect", "fetch_all"),
    "webgpu": ("adapters", "_describe", "gpu.enumerate_adapters_sync"),
    "opencl": ("adapters", "describe_device", "cl.get_platforms"),
    "opengl": ("headless", "_probe", "_device_indices"),
}


def test_a_failure_on_the_first_device_leaves_the_next(device, monkeypatch):
    name, examining, listing = LISTINGS[device.api]
    module = importlib.import_module(f"axisfold.runtimes.{device.api}.{name}")
    *path, last = listing.split(".")
    owner = functools.reduce(getattr, path, module)
    list_them, examine, first = getattr(owner, last), getattr(module, examining), [broken]
    monkeypatch.setattr(owner, last, lambda *given: list_them(*given) * 2)
    monkeypatch.setattr(
        module, examining, lambda *given: (first.pop() if first else examine)(*given)
    )
    monkeypatch.setattr(discovery, "_found", {})
    assert af.device(device.api).name == f"{device.api}:0"
    assert any("was skipped (ValueError: an odd answer)" in each for each in discovery.faults())
