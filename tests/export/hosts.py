"""What every example host must do with a bundle."""

from pathlib import Path

from export.cases import RECORD, check_on_new_input, read_manifest
from export.manifest_host import vectors_of


def assert_passes_its_test(host, folder: Path) -> None:
    vectors = vectors_of(read_manifest(folder))
    files = (folder / name for each in vectors for name in each["results"])
    count = sum(each.stat().st_size for each in files) // RECORD.itemsize
    assert host.check(folder) == f"ok: {count} values are right"


def assert_runs(host, folder: Path) -> None:
    assert_passes_its_test(host, folder)
    check_on_new_input(read_manifest(folder), lambda inputs: host.run(folder, inputs))
