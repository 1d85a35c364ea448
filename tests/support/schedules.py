"""The kernels of large jobs on a discrete GPU, for small inputs on any device."""

import contextlib
import dataclasses
import itertools
import random
from unittest import mock

import pytest

from axisfold.engine.devices.device import Device
from axisfold.planning.cost.choice import candidates
from axisfold.planning.device.limits import MIB, Limits
from axisfold.planning.device.profiles import PROFILES
from axisfold.planning.planner import Planner
from axisfold.planning.schedule.spec import reduce_spec
from axisfold.planning.space import tiling

_LARGE_GPU = Limits(workgroup_size=1024, binding_bytes=4096 * MIB, device_class="discrete")
#: For planning with no driver.
DEVICE_CLASSES = {
    "gpu": dataclasses.replace(
        _LARGE_GPU, subgroup_arithmetic=True, subgroup_shuffle=True, subgroup_sizes=(32, 32)
    ),
    "gpu-without-subgroups": _LARGE_GPU,
    "integrated": Limits(),
    "baseline": PROFILES["gles-baseline"],
    "software": Limits(
        workgroup_size=1024,
        subgroup_arithmetic=True,
        subgroup_shuffle=True,
        subgroup_sizes=(8, 8),
        device_class="software",
    ),
    "mobile": Limits(workgroup_size=64, device_class="mobile"),
    "cpu": Limits(workgroup_size=4096, binding_bytes=2048 * MIB, device_class="cpu"),
}

#: Each takes a schedule and its kernel's spec.
KINDS = {
    "any": lambda schedule, spec: True,
    "merging": lambda schedule, spec: spec.collected > 0,
    "merging several": lambda schedule, spec: spec.collected > 1,
    "merging folded": lambda schedule, spec: spec.collected > 0 and spec.walk.folded,
    "trips": lambda schedule, spec: all(spec.walk.trip_layout or [False]),
    "levels": lambda schedule, spec: spec.levels > 1,
    "odd teams": lambda schedule, spec: schedule.teams.bit_count() > 1,
    "unsplit": lambda schedule, spec: schedule.splits == 1,
    "serial": lambda schedule, spec: schedule.strategy == "serial",
}
#: The choice is among the first so many of its kind.
CHOICES = 60


@contextlib.contextmanager
def large_job(device, kind, seed=0):
    """A device that takes a seeded schedule of this kind, and fails the test if there is none."""
    if kind is None:
        yield device
        return
    usual = Planner.cheapest

    def chosen(planner, job, strategy):
        planner.workspace = collects
        if job.reads_states:
            return usual(planner, job, strategy)
        ranked = (
            each.schedule
            for each in candidates(job, planner.reducers, planner.limits, None, collects)
        )
        fitting = (each for each in ranked if KINDS[kind](each, _spec(planner, job, each)))
        found = list(itertools.islice(fitting, CHOICES))
        assert found, f"no schedule is of the kind {kind!r}"
        return random.Random(seed).choice(found)

    discrete, collects = as_discrete(device), can_merge_in_one_pass(device)
    if kind.startswith("merging") and not collects:
        pytest.skip("Oclgrind runs OpenCL's merging kernels where there is no GPU")
    no_job_shares = mock.patch.object(Planner, "shared", return_value=None)
    with every_job_is_large(), no_job_shares, mock.patch.object(Planner, "cheapest", chosen):
        yield discrete


def every_job_is_large():
    return mock.patch.object(tiling, "LARGE_BYTES", 0)


def _spec(planner, job, schedule):
    return reduce_spec(
        tiling.Tiling(job, schedule.tile), schedule, planner.reducers, planner.limits
    )


def as_discrete(device):
    """The device, planned for as a discrete GPU, with plans of its own."""
    limits = dataclasses.replace(device.limits, device_class="discrete")
    return Device(device.hardware, limits, device.profile)


def can_merge_in_one_pass(device):
    """PoCL takes minutes to compile a barrier behind a branch, and no CPU is ever asked to."""
    return device.is_gpu or device.api != "opencl" or "Oclgrind" in device.description
