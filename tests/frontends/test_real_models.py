"""Models that others published. Put them in a folder, and name it in AXISFOLD_TEST_MODELS."""

import os
from pathlib import Path

import numpy as np
import pytest

from axisfold.frontends.models import observe
from axisfold.frontends.onnx import Session
from axisfold.frontends.verification import compare
from frontends.onnx_models import in_onnx_runtime

pytestmark = pytest.mark.long

MINILM_MEANS, MINILM_FUSED, MINILM_VOCABULARY = 26, 19, 30522
PHONEMES = np.int64([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 0]])
#: Where each is from, its inputs, its extents, and how many nodes it has.
ONNX_MODELS = {
    "minilm.onnx": (
        "onnx/model.onnx of Xenova/all-MiniLM-L6-v2",
        {},
        {"batch_size": 1, "sequence_length": 32},
        MINILM_FUSED,
    ),
    "whisper_encoder.onnx": (
        "onnx/encoder_model.onnx of Xenova/whisper-tiny",
        {},
        {"batch_size": 1, "feature_size": 80, "encoder_sequence_length": 3000},
        13,
    ),
    "kokoro.onnx": (
        "onnx/model.onnx of onnx-community/Kokoro-82M-v1.0-ONNX",
        {"input_ids": PHONEMES, "style": np.zeros((1, 256), np.float32), "speed": np.float32([1])},
        {},
        111,
    ),
    "piper.onnx": (
        "en_US-ljspeech-medium.onnx of rhasspy/piper-voices",
        {"input": PHONEMES, "input_lengths": np.int64([15]), "scales": np.float32([0, 1, 0])},
        {},
        60,
    ),
}


def model_file(name, origin):
    path = Path(os.environ.get("AXISFOLD_TEST_MODELS", "."), name)
    if not path.is_file():
        pytest.skip(f"put {origin} in the folder AXISFOLD_TEST_MODELS, as {name}")
    return path


@pytest.mark.parametrize("fused", [False, True])
def test_minilm(device, fused):
    path = model_file("minilm.onnx", ONNX_MODELS["minilm.onnx"][0])
    session = Session(path, device, fused=fused)
    for shape in [(2, 16), (1, 100)]:
        feeds = {
            "input_ids": np.random.default_rng(0).integers(MINILM_VOCABULARY, size=shape),
            "attention_mask": np.ones(shape, np.int64),
            "token_type_ids": np.zeros(shape, np.int64),
        }
        before = device.counters.dispatches
        (result,), (expected,) = session.run(None, feeds), in_onnx_runtime(path, feeds)
        assert device.counters.dispatches - before >= (MINILM_FUSED if fused else MINILM_MEANS)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_every_node_of_an_onnx_model(device, name):
    origin, feeds, dims, count = ONNX_MODELS[name]
    observed = observe(model_file(name, origin), feeds, dims, fused=True)
    assert [compare(seen, device).status for seen in observed] == ["same"] * count


@pytest.mark.parametrize(
    ("name", "count"),
    [("hand_landmark_lite", 1), ("selfie_segmentation", 10), ("selfie_segmentation_landscape", 10)],
)
def test_every_node_of_a_mediapipe_model(device, name, count):
    path = model_file(f"{name}.tflite", "that model of the mediapipe 0.10.21 wheel")
    assert [compare(seen, device).status for seen in observe(path, fused=True)] == ["same"] * count


def test_every_node_of_t5(device):
    path = model_file("t5-small-encoder.pt2", "an export of google-t5/t5-small's T5EncoderModel")
    assert [compare(seen, device).status for seen in observe(path, fused=True)] == ["same"] * 19
