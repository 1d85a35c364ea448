"""Zarr arrays and groups, of format 2 or 3, in a folder."""

import warnings
from functools import partial
from pathlib import Path

from axisfold.cli.files.contents import Contents, stored_array
from axisfold.frontends.loading import needing_extra

METADATA_FILES = ("zarr.json", ".zarray", ".zgroup")


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in METADATA_FILES)


def zarr_contents(folder: Path, key: str | None) -> Contents:
    with needing_extra("zarr"):
        import zarr

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of stray files, such as OME's metadata
        root = zarr.open(zarr.storage.LocalStore(folder, read_only=True), mode="r")
        if isinstance(root, zarr.Array):
            members = {None: root}
        elif key is not None and isinstance(named := root.get(key.strip("/")), zarr.Array):
            return {key: partial(stored_array, named, key)}
        else:
            members = dict(sorted(root.members(max_depth=None), key=lambda member: member[0]))
    return {
        name: partial(stored_array, each, name)
        for name, each in members.items()
        if isinstance(each, zarr.Array)
    }
