"""ONNX: `load` finds a model's reductions, `Session` runs a model, and `Backend` is ONNX's API."""

from axisfold.frontends.loading import needing_extra

with needing_extra("onnx"):
    from axisfold.frontends.onnx.backend import Backend
    from axisfold.frontends.onnx.finding import load, observe
    from axisfold.frontends.onnx.rewriting.passes import optimize
    from axisfold.frontends.onnx.session import Session

__all__ = ["Backend", "Session", "load", "observe", "optimize"]
