"""HDF5 files, which netCDF-4, NeXus and MATLAB 7.3 files are too."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

from axisfold.api.disk_arrays import DiskArray
from axisfold.cli.files.contents import Contents, FileFormatError, stored_array
from axisfold.frontends.loading import needing_extra

SIGNATURE = b"\x89HDF\r\n\x1a\n"
#: The signature may follow a block of the user's own, of this times a power of two.
LEAST_USER_BLOCK = 512


def is_hdf5(file: IO[bytes], size: int) -> bool:
    offset = 0
    while offset < size:
        file.seek(offset)
        if file.read(len(SIGNATURE)) == SIGNATURE:
            return True
        offset = max(2 * offset, LEAST_USER_BLOCK)
    return False


def hdf5_contents(path: Path, key: str | None, files: ExitStack) -> Contents:
    with needing_extra("hdf5"):
        import h5py

    file = files.enter_context(h5py.File(path, "r"))
    names = [key]
    if key is None or not isinstance(file.get(key), h5py.Dataset):
        names.clear()
        file.visit_links(names.append)
    datasets = (name for name in names if isinstance(file.get(name), h5py.Dataset))
    return {name: partial(_array, file, name) for name in datasets}


def _array(file: Any, name: str | None) -> DiskArray:
    import h5py

    dataset = file[name]
    properties = dataset.id.get_create_plist()
    for code, _, _, title in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise FileFormatError(
                f"holds {name!r} compressed by filter {code} {title.decode(errors='replace')!r}, "
                "which h5py lacks; install hdf5plugin, and set HDF5_PLUGIN_PATH to its plugins"
            )
    return stored_array(dataset, name)
