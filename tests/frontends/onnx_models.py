"""Small ONNX models, from ONNX's text syntax."""

import onnx
import onnx.parser
import onnxruntime

IR_VERSION = 10


def parse(graph: str, opset: int = 18, ir_version: int = IR_VERSION) -> onnx.ModelProto:
    imports = f'["" : {opset}, "local" : 1, "com.microsoft" : 1]'
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: {imports}>{graph}")


def save(folder, graph: str, **options):
    path = folder / "model.onnx"
    onnx.save(parse(graph, **options), path)
    return path


def in_onnx_runtime(model, feeds):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


LAYER_NORM = """
norm (float[batch, length, 8] x) => (float[batch, length, 8] y, int64[batch, length] best)
<int64[1] last = {-1}, float[8] gain = {1, 2, 3, 4, 5, 6, 7, 8}> {
    mean = ReduceMean(x, last)
    centred = Sub(x, mean)
    squares = Mul(centred, centred)
    variance = ReduceMean(squares, last)
    deviation = Sqrt(variance)
    normal = Div(centred, deviation)
    y = Mul(normal, gain)
    best = ArgMax<axis = 2, keepdims = 0>(y)
}
"""
