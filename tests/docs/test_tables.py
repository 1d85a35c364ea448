"""The manual's tables say what the code does."""

import runpy

import pytest

from axisfold.planning.device.limits import KIB, MIB
from axisfold.planning.device.profiles import PROFILES
from docs.test_examples import ROOT


def test_the_support_table_is_current():
    table = runpy.run_path(str(ROOT / "scripts/support_table.py"))["table"]()
    page = (ROOT / "docs/results.md").read_text("utf-8")
    assert page.endswith(f"\n\n{table}\n"), "paste the output of scripts/support_table.py"


@pytest.mark.parametrize(("name", "limits"), PROFILES.items(), ids=PROFILES)
def test_a_profile_has_its_row(name, limits):
    row = (
        f"| `{name}` | {limits.workgroup_size} | {limits.shared_bytes // KIB} KiB "
        f"| {limits.buffer_bytes // MIB} MiB | {limits.texture_2d} | {limits.texture_3d} "
        f"| {limits.texture_layers} |"
    )
    assert row in (ROOT / "docs/layouts.md").read_text("utf-8")
