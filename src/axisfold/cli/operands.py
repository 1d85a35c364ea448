"""Masks and second operands, as the command line names them."""

from dataclasses import dataclass

from axisfold.api.spec import Spec
from axisfold.cli.parsing import parse_shape
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import WHERE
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

    def spec(self, input_dtype: object) -> Spec:
        """Where it is given as a shape."""
        try:
            shape = parse_shape(self.text or "")
        except InvalidValueError as error:
            raise InvalidValueError(f"{self.flag()}: {error}") from None
        default = "bool" if self.name == WHERE else input_dtype
        return Spec(shape, self.dtype or default, self.layout or BUFFER)
