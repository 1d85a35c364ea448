"""Rewriting a model, in standard operators, for ONNX Runtime's WebGPU provider."""
