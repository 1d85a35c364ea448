"""TFLite models written with LiteRT's schema and without TensorFlow."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

SCHEMA_VERSION = 3
MAX_OLD_CODE = 127


def save(
    folder,
    kind,
    shape,
    dtype,
    axes,
    *,
    keepdims=False,
    quant=None,
    out_quant=None,
    index_dtype="int64",
    open_batch=False,
    constant_axes=True,
    name="result",
):
    """Each quantization is a list of scales and a list of zero points."""
    axes = np.asarray(axes, getattr(axes, "dtype", np.int32))
    graph = Graph(shape, dtype, quant, open_axes=[0] * open_batch)
    given = (
        graph.constant(axes) if constant_axes else graph.input("axes", axes.shape, axes.dtype.name)
    )
    if kind.startswith("ARG"):
        options, result = kind.title().replace("_", ""), (index_dtype, None)
    else:
        options, result = "Reducer", (dtype, out_quant or quant)
    output_type = getattr(schema.TensorType, result[0].upper())
    graph.add(
        kind,
        [graph.x, given],
        options,
        [result],
        (),
        name,
        keepDims=keepdims,
        outputType=output_type,
    )
    return graph.save(folder)


class Graph:
    """Its input is the tensor `x`, and its outputs are those of its last operator."""

    def __init__(self, shape, dtype="float32", quant=None, open_axes=()):
        self.tensors, self.inputs, self.operators, self.codes = [], [], [], []
        self.buffers, self.shape, self.open_axes = [schema.BufferT()], shape, open_axes
        self.like = dtype, quant
        self.x = self.input("x", shape, dtype, quant, open_axes)

    def input(self, *arguments):
        self.inputs.append(self._tensor(*arguments))
        return self.inputs[-1]

    def constant(self, values):
        self.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        index = self._tensor("constant", values.shape, values.dtype.name)
        self.tensors[index].buffer = len(self.buffers) - 1
        return index

    def add(self, kind, inputs, options=None, results=None, shape=None, name=None, **settings):
        """Each result is a dtype and a quantization. They, and the shape, default to `x`'s."""
        name, open_axes = (
            name or f"{kind.lower()}{len(self.operators)}",
            () if shape == () else self.open_axes,
        )
        shape = self.shape if shape is None else shape
        outputs = [self._tensor(name, shape, *each, open_axes) for each in results or [self.like]]
        inputs = [each if isinstance(each, int) else self.constant(each) for each in inputs]
        operator = schema.OperatorT(len(self.codes), inputs, outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(operator.builtinOptions).update(settings)
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        custom = kind if code == schema.BuiltinOperator.CUSTOM else None
        self.codes.append(schema.OperatorCodeT(min(code, MAX_OLD_CODE), custom, 1, code))
        self.operators.append(operator)
        return outputs[0]

    def save(self, folder):
        graph = schema.SubGraphT(
            self.tensors, self.inputs, self.operators[-1].outputs, self.operators
        )
        model = schema.ModelT(SCHEMA_VERSION, self.codes, [graph], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        path = folder / "model.tflite"
        path.write_bytes(builder.Output())
        return path

    def _tensor(self, name, shape, dtype, quant=None, open_axes=()):
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), 0, name)
        if open_axes:
            tensor.shapeSignature = [-1 if axis in open_axes else n for axis, n in enumerate(shape)]
        if quant:
            tensor.quantization = schema.QuantizationParametersT(scale=quant[0], zeroPoint=quant[1])
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def in_litert(path, x):
    """The model's output, or a tuple of them."""
    interpreter = Interpreter(model_content=path.read_bytes())
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    results = [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
    return tuple(results) if results[1:] else results[0]
