"""The peak memory of a projection of 400 MiB and of 4 GiB, in each format that streams."""

import shutil
import sys

import h5py
import numpy as np
import pytest
import tifffile
import zarr

from support.processes import run_python

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

MIB = 1 << 20
PLANE = np.random.default_rng(0).integers(0, 1000, (1024, 1024)).astype(np.float32)
SLAB = 4

MEASURE = """
import sys
import numpy as np
import axisfold as af
from support.footprint import status_bytes
path, device, saved = sys.argv[1:]
{imports}
af.sum(np.ones(9, np.float32), device=device)
before = status_bytes("VmHWM")
{work}
print("peaks", before, status_bytes("VmHWM"))
"""
PROJECT = "np.save(saved, af.max({}, axis=0, device=device))"
XARRAY = "xarray.open_dataset(path, engine='h5netcdf', phony_dims='sort', chunks={}).x"
COMMAND = "main(['reduce', 'max', path, '--axis', '0', '--device', device, '-o', saved])"
READERS = {
    "h5py": ("x.h5", "import h5py", PROJECT.format("h5py.File(path)['x']")),
    "xarray": ("x.h5", "import xarray", PROJECT.format(XARRAY.format(None))),
    "xarray over Dask": ("x.h5", "import xarray", PROJECT.format(XARRAY.format({}))),
    "Zarr": ("x.zarr", "import zarr", PROJECT.format("zarr.open_array(path, mode='r')")),
    "TIFF": ("x.tif", "from axisfold.cli.main import main", COMMAND),
}


def write(path, planes):
    shape = (planes, *PLANE.shape)
    if path.suffix == ".tif":
        frames = (PLANE + n for n in range(planes))
        tifffile.imwrite(path, frames, shape=shape, dtype=PLANE.dtype, bigtiff=True)
    elif path.suffix == ".zarr":
        fill(zarr.create_array(path, shape=shape, dtype="f4", chunks=(SLAB, 256, 256)))
    else:
        with h5py.File(path, "w") as file:
            fill(file.create_dataset("x", shape, "f4", chunks=(SLAB, 256, 256)))


def fill(x):
    for start in range(0, x.shape[0], SLAB):
        x[start : start + SLAB] = [PLANE + n for n in range(start, start + SLAB)]


@pytest.mark.parametrize("planes", [100, 1024], ids=["400 MiB", "4 GiB"])
@pytest.mark.parametrize("name", ["x.h5", "x.zarr", "x.tif"])
def test_memory_does_not_follow_the_size(name, planes, tmp_path, request):
    path, saved = tmp_path / name, tmp_path / "max.npy"
    readers = {reader: rest for reader, (own, *rest) in READERS.items() if own == name}
    try:
        write(path, planes)
        for device in dict.fromkeys([request.config.option.devices.split(",")[0], "numpy"]):
            for reader, (imports, work) in readers.items():
                program = MEASURE.format(imports=imports, work=work)
                output = run_python("-c", program, str(path), device, str(saved))
                before, peak = (int(n) // MIB for n in output.partition("peaks")[2].split()[:2])
                print(f"{reader}, {planes} planes, {device}: +{peak - before} MiB, {peak} in all")
                np.testing.assert_array_equal(np.load(saved), PLANE + (planes - 1))
                assert peak - before < 250
                saved.unlink()
    finally:
        shutil.rmtree(tmp_path)
