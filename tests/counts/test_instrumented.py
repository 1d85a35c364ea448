"""Each kind of count kernel under tools that watch it."""

import pytest

from counts.cases import KINDS
from reductions.test_instrumented import (  # noqa: F401
    VALIDATION,
    assert_silent,
    oclgrind,
    validated_device,
)
from support.processes import replay


@pytest.mark.runtime("opencl")
def test_oclgrind_finds_no_race_and_no_stray_access(oclgrind, long):  # noqa: F811
    assert_silent(oclgrind([*KINDS, *range(12 * long)], module="counts.cases"))


@pytest.mark.runtime("vulkan")
def test_vulkan_validation(validated_device):  # noqa: F811
    assert_silent(replay(validated_device, [*KINDS], "counts.cases", **VALIDATION))
