"""Saving results in the format that a suffix names."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from axisfold.cli.files.safetensors import write_safetensors
from axisfold.cli.files.writing import check_writable, replacing, replacing_folder
from axisfold.cli.files.zarr_stores import is_zarr
from axisfold.errors import InvalidValueError
from axisfold.frontends.loading import needing_extra
from axisfold.tensors.dtypes import BFLOAT16, BOOL, UINT8, UINT16
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

Results = Mapping[str, Values]


class Format(NamedTuple):
    name: str
    save: Callable[[Path, Results], None]
    #: What it would take instead of this result, or None if it holds it.
    wants: Callable[[Tensor], str | None] = lambda _: None
    holds_several: bool = False
    #: People keep other data in such a file, so it is not replaced unless they say so.
    is_archive: bool = False
    extra: tuple[str, str] | None = None  # with its module


def check_output(path: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Raise now, rather than after long work, if nothing can be saved there."""
    format = _format_of(path)
    check_writable(path, as_folder=format is ZARR)
    if format.extra:
        with needing_extra(format.extra[0]):
            importlib.import_module(format.extra[1])
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InvalidValueError(f"cannot write {format.name} to {path}, a pipe or device")
    if not (format.is_archive and path.exists()):
        return
    if any(each.resolve().is_relative_to(path.resolve()) for each in inputs):
        raise InvalidValueError(f"{path} holds the input, which would be lost; name another")
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise InvalidValueError(f"{path} is a folder but no Zarr store, so it is never replaced")
    if not force:
        raise InvalidValueError(f"{path} exists; --force replaces it and all that it holds")


def check_holds(path: Path, results: Mapping[str, Tensor]) -> None:
    format = _format_of(path)
    if len(results) > 1 and not format.holds_several:
        raise InvalidValueError(
            f"the results are {' and '.join(results)}; save them as a .npz file, or as "
            ".safetensors, .h5 or .zarr"
        )
    for result in results.values():
        if wanted := format.wants(result):
            raise InvalidValueError(
                f"{format.name} cannot hold {result.dtype} {result.shape}: it takes {wanted}"
            )


def save(path: Path, results: Results) -> None:
    _format_of(path).save(path, results)


def _only(results: Results) -> Values:
    (result,) = results.values()
    return result


def _save_npy(path: Path, results: Results) -> None:
    with replacing(path) as file:
        np.save(file, _only(results), allow_pickle=False)


def _save_npz(path: Path, results: Results) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **results)


def _save_safetensors(path: Path, results: Results) -> None:
    with replacing(path) as file:
        write_safetensors(file, results)


def _save_hdf5(path: Path, results: Results) -> None:
    import h5py

    with replacing(path) as file, h5py.File(file, "w") as root:
        root.update(results)


def _save_zarr(path: Path, results: Results) -> None:
    import zarr

    with replacing_folder(path) as folder:
        store = zarr.storage.LocalStore(folder)
        for name, values in results.items():
            zarr.create_array(store, name=name if len(results) > 1 else None, data=values)


def _save_tiff(path: Path, results: Results) -> None:
    import tifffile

    image = _only(results)
    is_colour = image.ndim > 2 and image.shape[-1] in (3, 4) and image.dtype != bool
    with replacing(path) as file:
        tifffile.imwrite(
            file,
            image,
            photometric="rgb" if is_colour else "minisblack",
            ome=path.stem.lower().endswith(".ome"),
        )


def _save_png(path: Path, results: Results) -> None:
    from PIL import Image

    with replacing(path) as file:
        Image.fromarray(_only(results)).save(file, "PNG")


def _no_bfloat16(result: Tensor) -> str | None:
    return "no bfloat16; add --out-dtype float32" if result.dtype is BFLOAT16 else None


def _tiff_wants(result: Tensor) -> str | None:
    if len(result.shape) < 2 or not result.size:
        return "images, of two axes or more and not empty; use .npy"
    return _no_bfloat16(result)


def _png_wants(result: Tensor) -> str | None:
    is_grey = len(result.shape) == 2 and result.dtype in (BOOL, UINT8, UINT16)
    has_channels = result.shape[2:] in ((2,), (3,), (4,)) and result.dtype is UINT8
    if result.size and (is_grey or has_channels):
        return None
    return "bool, uint8 or uint16 (H, W), or uint8 (H, W, 2 to 4); use .tif or .npy"


NPY = Format(".npy", _save_npy)
HDF5 = Format("HDF5", _save_hdf5, _no_bfloat16, True, True, ("hdf5", "h5py"))
ZARR = Format("Zarr", _save_zarr, _no_bfloat16, True, True, ("zarr", "zarr"))
TIFF = Format("TIFF", _save_tiff, _tiff_wants, extra=("tiff", "tifffile"))
FORMATS = {
    ".npz": Format(".npz", _save_npz, holds_several=True),
    ".safetensors": Format(".safetensors", _save_safetensors, holds_several=True),
    ".png": Format("PNG", _save_png, _png_wants, extra=("png", "PIL.Image")),
    ".zarr": ZARR,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), HDF5),
    **dict.fromkeys((".tif", ".tiff"), TIFF),
}


def _format_of(path: Path) -> Format:
    return FORMATS.get(path.suffix.lower(), NPY)
