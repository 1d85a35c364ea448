"""Reading arrays and writing results."""

import io
import json
import os
import pickle
import stat
import zipfile

import ml_dtypes
import numpy as np
import pytest

from axisfold.cli.files.contents import FileFormatError
from axisfold.cli.files.reading import read_array
from axisfold.cli.files.writing import replacing
from axisfold.tensors.dtypes import DTYPES

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def saved(save, *arrays, **named) -> bytes:
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def safetensors(entries) -> bytes:
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + VALUES.tobytes()


def entry(**changes):
    return {"x": {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [0, 96]} | changes}


def npy_claiming(shape) -> bytes:
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header) + VALUES.tobytes()


def zipped(name, content) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, key=None):
        (tmp_path / "data").write_bytes(content)
        return read_array(tmp_path / "data", key)

    return read


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "values",
    [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f4"), np.array(7), np.zeros((0, 3))],
    ids=["C", "Fortran", "big-endian", "rank 0", "empty"],
)
def test_numpy_files_are_mapped(read, save, values):
    result = read(saved(save, values))
    np.testing.assert_array_equal(result, values, strict=True)
    assert isinstance(result, np.memmap) or values.size == 0


def test_safetensors_of_every_dtype(read):
    library = pytest.importorskip("safetensors.numpy")
    arrays = {name: VALUES.astype(dtype.numpy) for name, dtype in DTYPES.items()}
    content = library.save(arrays, metadata={"format": "np"})
    for name, values in arrays.items():
        np.testing.assert_array_equal(read(content, name), values, strict=True)
    assert read(content, "bfloat16").dtype == ml_dtypes.bfloat16


def test_keys(read):
    content = saved(np.savez, a=VALUES, b=-VALUES)
    np.testing.assert_array_equal(read(content, "b"), -VALUES)
    for key in (None, "c"):
        with pytest.raises(FileFormatError, match="--key: 'a', 'b'"):
            read(content, key)
    with pytest.raises(FileFormatError, match="leave out --key"):
        read(saved(np.save, VALUES), "a")


@pytest.mark.parametrize(
    "content",
    [saved(np.save, VALUES), saved(np.savez, VALUES), safetensors(entry())],
    ids=["npy", "npz", "safetensors"],
)
def test_a_file_cut_anywhere_is_refused(read, content):
    read(content)
    for length in range(len(content)):
        with pytest.raises(FileFormatError):
            read(content[:length])


REFUSALS = {
    "pickle": (pickle.dumps(VALUES), "pickle"),
    "objects": (saved(np.save, np.array([{}])), "pickled"),
    "objects in npz": (saved(np.savez, np.array([{}])), "pickled"),
    "checkpoint": (zipped("archive/data.pkl", b""), "no .npy arrays"),
    "text": (b"1,2,3\n", "is not a .npy"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "claims more": (npy_claiming((2**40,)), "claims 4,398,046,511,104 bytes"),
    "claims less": (npy_claiming((2,)), "extra data"),
    "claims more in npz": (zipped("x.npy", npy_claiming((2**40,))), "claims"),
    "negative shape": (npy_claiming((-2, -12)), "corrupt"),
    "flipped bit": (saved(np.savez, VALUES).replace(b"\xb8\x41", b"\xb8\x40"), "CRC"),
    "past the end": (safetensors(entry(data_offsets=[8, 104])), "truncated"),
    "wrong shape": (safetensors(entry(shape=[5, 5])), "claims 100 bytes"),
    "negative offset": (safetensors(entry(data_offsets=[-8, 88])), "corrupt"),
    "unknown dtype": (safetensors(entry(dtype="F8_E4M3")), "F8_E4M3"),
    "not an entry": (safetensors({"x": 3}), "corrupt"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(read, name):
    content, message = REFUSALS[name]
    with pytest.raises(FileFormatError, match=message):
        read(content)


def test_an_interrupted_write_changes_nothing(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["out"]


def test_a_write_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
