"""Masks and second operands, as the command line names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from axisfold.api.spec import Spec
from axisfold.cli.options import option
from axisfold.cli.parsing import parse_shape
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import INPUT_NAMES, WHERE
from axisfold.tensors.layouts import BUFFER


@dataclass(frozen=True)
class Operand:
    """The options that begin with `--NAME`, as typed."""

    name: str
    text: str | None  # a file or a shape
    dtype: str | None
    layout: str | None

    def flag(self, suffix: str = "") -> str:
        return f"--{self.name}-{suffix}" if suffix else f"--{self.name}"

    def check_absent(self) -> None:
        for suffix, value in (("dtype", self.dtype), ("layout", self.layout)):
            if value is not None:
                raise InvalidValueError(f"{self.flag(suffix)} needs {self.flag()}")

    def spec(self, input_dtype: object, dims: Mapping[str, int] | None) -> Spec:
        """Where it is given as a shape."""
        try:
            shape = parse_shape(self.text or "", dims)
        except InvalidValueError as error:
            raise InvalidValueError(f"{self.flag()}: {error}") from None
        default = "bool" if self.name == WHERE else input_dtype
        return Spec(shape, self.dtype or default, self.layout or BUFFER)


def _source(name: str, help: str) -> Any:
    return option(f"--{name}", "FILE|SHAPE", help)


def _dtype(name: str) -> Any:
    return option(f"--{name}-dtype", "DTYPE", "Its dtype. Default: its file's, or the input's.")


def _layout(name: str) -> Any:
    return option(f"--{name}-layout", "NAME", "Its layout. Default: buffer.")


@dataclass(frozen=True)
class Operands:
    where: Annotated[str | None, _source("where", "A bool mask of the elements that count.")] = None
    where_dtype: Annotated[
        str | None,
        option("--where-dtype", "DTYPE", "bool makes every value of its file but zero true."),
    ] = None
    where_layout: Annotated[str | None, _layout("where")] = None
    weights: Annotated[str | None, _source("weights", "average, histogram, bincount.")] = None
    weights_dtype: Annotated[str | None, _dtype("weights")] = None
    weights_layout: Annotated[str | None, _layout("weights")] = None
    other: Annotated[str | None, _source("other", "vecdot: the second operand.")] = None
    other_dtype: Annotated[str | None, _dtype("other")] = None
    other_layout: Annotated[str | None, _layout("other")] = None
    weight: Annotated[str | None, _source("weight", "The norms: their scale.")] = None
    weight_dtype: Annotated[str | None, _dtype("weight")] = None
    weight_layout: Annotated[str | None, _layout("weight")] = None
    bias: Annotated[str | None, _source("bias", "The norms: their shift.")] = None
    bias_dtype: Annotated[str | None, _dtype("bias")] = None
    bias_layout: Annotated[str | None, _layout("bias")] = None

    @property
    def operands(self) -> list[Operand]:
        """All that there can be, whether given or not."""
        return [
            Operand(name, *(getattr(self, name + each) for each in ("", "_dtype", "_layout")))
            for name in INPUT_NAMES[1:]
        ]
