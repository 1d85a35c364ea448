"""The inputs of a call, each with its values and its way of lying in memory."""

from dataclasses import dataclass

import numpy as np

import axisfold as af
from support import packing
from support.names import FURTHER_OPERANDS
from support.values import make_mask, make_values, make_weights, poison
from support.views import embed, host_view


@dataclass
class Operand:
    values: np.ndarray
    filler: object  # for the memory around the values
    seed: int = 0
    resident: bool = False
    view: str | None = None
    layout: str = "buffer"
    quant: tuple[float, int] | None = None

    def __post_init__(self):
        self.resident = self.resident or self.layout != "buffer" or bool(self.quant)
        if self.view and not self.resident:
            self.values = host_view(self.values, self.view, self.filler, self.seed)

    def on(self, device):
        """What the call is given."""
        x, quant = self.values, self.quant and af.Quant(*self.quant)
        if not self.resident:
            return x
        if self.layout != "buffer" and x.size:
            texels = packing.pack(x, self.layout, self.filler)
            return af.from_texels(texels, x.shape, self.layout, device=device, quant=quant)
        if self.view:
            embedding = embed(x, self.view, self.filler, self.seed)
            return embedding.select(af.asarray(embedding.base, device=device, quant=quant))
        return af.asarray(x, device=device, layout=self.layout, quant=quant)


def further_operand(name: str, given, seed: int) -> Operand:
    """`given` is an array, a shape, or a dict with one as `data` and other settings of `check`."""
    settings = dict(given) if isinstance(given, dict) else {"data": given}
    data, kind = settings.pop("data"), settings.pop("values", "ordinary")
    dtype = settings.pop("of", "float32")
    seed += 1 + len(name)  # or it would repeat the values of x
    if not isinstance(data, tuple):
        values = data
    elif name == "where":
        values = make_mask(kind, data, seed)
    elif name == "weights":
        values = make_weights(kind, data, dtype, seed)
    else:
        values = make_values(kind, ["vecdot"], data, None, dtype, seed=seed)
    return Operand(values, poison(values.dtype), seed, **settings)


def specs(case: dict) -> dict:
    """The further operands of a drawn case, as a plan takes them."""
    return {
        name: af.Spec(case[name]["data"], case[name]["of"], case[name].get("layout", "buffer"))
        for name in FURTHER_OPERANDS
        if name in case
    }
