"""TFLite, through LiteRT: `load` returns a model's reductions, each callable on its input."""

from axisfold.frontends.loading import needing_extra

with needing_extra("tflite"):
    from axisfold.frontends.tflite.finding import load, observe
    from axisfold.frontends.tflite.finding import own_extents as own_extents

__all__ = ["load", "observe"]
