"""The kernels of large jobs on a discrete GPU, for small inputs on any device."""

import contextlib
import dataclasses
import itertools
import random
from unittest import mock

import pytest

from axisfold.engine.devices.device import Device
from axisfold.planning.cost.choice import candidates
from axisfold.planning.planner import Planner
from axisfold.planning.schedule.spec import structure_of
from axisfold.planning.schedule.workspace import MAILBOX_BYTES
from axisfold.planning.space import tiling

#: Each takes a schedule and the structure of its kernel.
KINDS = {
    "any": lambda schedule, structure: True,
    "merging": lambda schedule, structure: structure.letters > 0,
    "merging several": lambda schedule, structure: structure.letters > 1,
    "merging folded": lambda schedule, structure: structure.letters > 0 and structure.folded,
    "trips": lambda schedule, structure: all(structure.trip_layout or [False]),
    "levels": lambda schedule, structure: structure.levels > 1,
    "odd teams": lambda schedule, structure: schedule.teams.bit_count() > 1,
    "serial": lambda schedule, structure: schedule.strategy == "serial",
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
        if job.source.resource.role != "input":
            return usual(planner, job, strategy)
        ranked = (each.schedule for each in candidates(job, planner.bundle, planner.limits))
        fitting = (each for each in ranked if KINDS[kind](each, _structure(planner, job, each)))
        found = list(itertools.islice(fitting, CHOICES))
        assert found, f"no schedule is of the kind {kind!r}"
        return random.Random(seed).choice(found)

    discrete = as_discrete(device)
    if kind.startswith("merging") and not discrete.limits.mailbox_bytes:
        pytest.skip("Oclgrind runs OpenCL's merging kernels where there is no GPU")
    every_job_is_large = mock.patch.object(tiling, "LARGE_BYTES", 0)
    with every_job_is_large, mock.patch.object(Planner, "cheapest", chosen):
        yield discrete


def _structure(planner, job, schedule):
    return structure_of(tiling.Tiling(job, schedule.tile), schedule, planner.bundle, planner.limits)


def as_discrete(device):
    """The device, planned for as a discrete GPU, with plans of its own."""
    # PoCL takes minutes to compile a barrier behind a branch, and no CPU is ever asked to.
    has_mailbox = device.is_gpu or device.api != "opencl" or "Oclgrind" in device.description
    changes = {"device_class": "discrete", "mailbox_bytes": MAILBOX_BYTES * has_mailbox}
    return Device(device.hardware, dataclasses.replace(device.limits, **changes), device.profile)
