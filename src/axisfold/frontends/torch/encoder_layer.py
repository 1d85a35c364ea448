"""`nn.TransformerEncoderLayer` in plain operators.

For inference PyTorch runs the whole layer as one operator, which hides its softmax and its norms,
and it has no decomposition of its own for that.
"""

import math
from typing import Any

import torch
from torch.nn import functional

from axisfold.frontends.torch.graphs import arguments_of

#: This type of mask is (batch, key). The others broadcast to (batch, head, query, key) as they are.
KEY_PADDING_MASK = 1


def encoder_layer(*args: Any, **kwargs: Any) -> Any:
    given = arguments_of(torch.ops.aten._transformer_encoder_layer_fwd.default, args, kwargs)
    x = given["src"]
    if x.is_nested:
        return NotImplemented
    for number, block in enumerate((_attention, _feed_forward), start=1):
        norm = x.shape[-1:], given[f"norm_weight_{number}"], given[f"norm_bias_{number}"]
        if given["norm_first"]:
            x = x + block(functional.layer_norm(x, *norm, given["eps"]), given)
        else:
            x = functional.layer_norm(x + block(x, given), *norm, given["eps"])
    return x


def _attention(x: Any, given: dict[str, Any]) -> Any:
    packed = functional.linear(x, given["qkv_weight"], given["qkv_bias"])
    query, key, value = packed.unflatten(-1, (3, given["num_heads"], -1)).permute(2, 0, 3, 1, 4)
    scores = query @ key.mT / math.sqrt(given["embed_dim"] // given["num_heads"])
    if (mask := given["mask"]) is not None:
        mask = mask[:, None, None] if given["mask_type"] == KEY_PADDING_MASK else mask
        scores = scores.masked_fill(mask.bool(), -math.inf)
    heads = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
    return functional.linear(heads, given["proj_weight"], given["proj_bias"])


def _feed_forward(x: Any, given: dict[str, Any]) -> Any:
    activation = functional.gelu if given["use_gelu"] else functional.relu
    hidden = activation(functional.linear(x, given["ffn_weight_1"], given["ffn_bias_1"]))
    return functional.linear(hidden, given["ffn_weight_2"], given["ffn_bias_2"])
