"""Saving a rewritten model with its external weights, and never over what it was made from."""

import filecmp
import shutil
from contextlib import ExitStack
from pathlib import Path

from axisfold.cli.files.writing import check_writable, replacing
from axisfold.errors import InvalidValueError
from axisfold.frontends.optimizing import Optimized


def check_destination(model: Path, output: Path) -> None:
    if _is_same(model, output):
        raise InvalidValueError(f"cannot write {output}: it is the input; name another file")
    check_writable(output)


def save_model(optimized: Optimized, model: Path, output: Path) -> bool:
    """Whether any weights had to be copied. A model finds them by their paths from its folder."""
    pairs = [(model.parent / name, output.parent / name) for name in optimized.data_files]
    for name, (source, target) in zip(optimized.data_files, pairs, strict=True):
        if _is_same(output, source) or _is_same(output, target):
            raise InvalidValueError(f"cannot write {output}: the model keeps weights by that name")
        if output.exists() and not output.is_file():
            raise InvalidValueError(f"cannot write {output}: external weights need a folder")
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InvalidValueError(f"{model} keeps weights in {name}, outside its folder")
    copies = [(source, target) for source, target in pairs if not _is_there(source, target)]
    # The model takes its place last, so that it never stands without its weights.
    with replacing(output) as file, ExitStack() as on_failure:
        optimized.write(file)
        for source, target in copies:
            target.parent.mkdir(parents=True, exist_ok=True)
            with source.open("rb") as weights, replacing(target) as copy:
                shutil.copyfileobj(weights, copy)
            on_failure.callback(target.unlink)
        on_failure.pop_all()
    return bool(copies)


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _is_there(source: Path, target: Path) -> bool:
    if not target.exists():
        return False
    if source.samefile(target) or filecmp.cmp(source, target, shallow=False):
        return True
    raise InvalidValueError(
        f"cannot copy the model's weights: {target} holds something else; "
        "remove it, or write to another folder"
    )
