"""The packed layouts, as a formula from each element's index to its texel."""

import ml_dtypes  # noqa: F401 (it gives NumPy the name bfloat16)
import numpy as np

TFLITE = ("tflite-buffer", "tflite-texture2d", "tflite-texture3d", "tflite-texture-array")
EXECUTORCH = ("executorch-width", "executorch-height", "executorch-channels")
RANKS = {
    **dict.fromkeys(TFLITE, (1, 2, 3, 4, 5)),
    **dict.fromkeys(("tflite-phwc4", *EXECUTORCH), (1, 2, 3, 4)),
    "image": (3,),
}
LAYOUTS = tuple(RANKS)

_TFLITE_AXES = {1: "b", 2: "bc", 3: "bwc", 4: "bhwc", 5: "bhwdc"}


def holds(layout: str, shape, dtype) -> bool:
    if layout == "buffer":
        return True
    if len(shape) not in RANKS[layout] or np.dtype(dtype).itemsize > 4:
        return False
    return layout != "image" or shape[2] <= 4


def pack(values: np.ndarray, layout: str, padding=0) -> np.ndarray:
    """`values` as (z, y, x, 4), with `padding` in the components past the packed axis's end."""
    x, y, z, component = np.broadcast_arrays(*_places(layout, values.shape))
    texels = np.full((z.max() + 1, y.max() + 1, x.max() + 1, 4), padding, values.dtype)
    texels[z, y, x, component] = values
    return texels


def _places(layout, shape):
    """The x, y, z and component of every element."""
    if layout in EXECUTORCH:
        names = "nchw"[-len(shape) :]
    else:
        own = {"image": "hwc", "volume": "dhwc"[: len(shape)]}
        names = own.get(layout) or _TFLITE_AXES[len(shape)]
    index = dict(zip(names, np.indices(shape), strict=True))
    extent = dict(zip(names, shape, strict=True))
    b, n, h, w, d, c = (index.get(name, 0) for name in "bnhwdc")
    B, H, W, D, C = (extent.get(name, 1) for name in "bhwdc")
    S, s = (C + 3) // 4, c // 4
    return {
        "tflite-buffer": ((((d * S + s) * H + h) * W + w) * B + b, 0, 0, c % 4),
        "tflite-texture2d": ((w * B + b) * D + d, h * S + s, 0, c % 4),
        "tflite-texture3d": (w * B + b, h, d * S + s, c % 4),
        "tflite-texture-array": (w * B + b, h, d * S + s, c % 4),
        "tflite-phwc4": (((b * S + s) * H + h) * W + w, 0, 0, c % 4),
        "executorch-width": (w // 4, h, n * C + c, w % 4),
        "executorch-height": (w, h // 4, n * C + c, h % 4),
        "executorch-channels": (w, h, n * S + s, c % 4),
        "image": (w, h, 0, c),
        "volume": (w, h, d, c),
    }[layout]
