"""What every example host must do with a bundle."""

from pathlib import Path

from export.cases import RECORD, check_on_new_input, read_manifest
from export.manifest_host import at_extents, vectors_of


def assert_passes_its_test(host, folder: Path) -> None:
    vectors = vectors_of(read_manifest(folder))
    files = (folder / name for each in vectors for name in each["results"])
    count = sum(each.stat().st_size for each in files) // RECORD.itemsize
    assert host.check(folder) == f"ok: {count} values are right"


def assert_runs(host, folder: Path, extents: dict[str, int] | None = None) -> None:
    assert_passes_its_test(host, folder)
    manifest = at_extents(read_manifest(folder), extents)
    check_on_new_input(manifest, lambda inputs: host.run(folder, inputs, extents))
