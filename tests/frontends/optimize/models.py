"""Models of one reduction, in any opset's spelling."""

import numpy as np

ONNX_DTYPES = {"float32": "float", "float64": "double"}


def tensor(dtype, shape):
    extents = f"[{','.join(map(str, shape))}]" if shape else ""
    return f"{ONNX_DTYPES.get(dtype, dtype)}{extents}"


def one_node(kind, dtype, shape, axes, opset=18, keepdims=False, attributes=""):
    reduced = range(len(shape)) if axes is None else [axis % len(shape) for axis in axes]
    result = [1 if axis in reduced else n for axis, n in enumerate(shape)]
    if not keepdims:
        result = [n for axis, n in enumerate(shape) if axis not in reduced]
    before, inputs, given = "", "x", [f"keepdims = {int(keepdims)}", *filter(None, [attributes])]
    if kind.startswith("Arg"):
        given.append(f"axis = {axes[0]}")
    elif axes and opset >= (13 if kind == "ReduceSum" else 18):
        before, inputs = f"axes = Constant<value_ints = {list(axes)}>()", "x, axes"
    elif axes:
        given.append(f"axes = {list(axes)}")
    y = tensor("int64" if kind.startswith("Arg") else dtype, result)
    body = f"{before} y = {kind}<{', '.join(given)}>({inputs})"
    return f"one ({tensor(dtype, shape)} x) => ({y} y) {{ {body} }}"


def normal(shape, dtype="float32"):
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype)
