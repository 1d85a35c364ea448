// Picks a language model's likeliest next tokens. Its logits never leave the GPU.

import { download, softmax, topK } from "axisfold";
import * as ort from "onnxruntime-web/webgpu";

/** The model takes `input_ids` of shape [1, length], and gives `logits` for each position. */
export function openModel(url) {
  return ort.InferenceSession.create(url, {
    executionProviders: ["webgpu"],
    preferredOutputLocation: { logits: "gpu-buffer" },
  });
}

/** The `k` likeliest tokens after `tokens`, with their probabilities. */
export async function nextTokens(session, tokens, k) {
  const ids = new ort.Tensor("int64", BigInt64Array.from(tokens, BigInt), [1, tokens.length]);
  const { logits } = await session.run({ input_ids: ids }, ["logits"]);

  const device = await ort.env.webgpu.device;
  const x = { data: logits.gpuBuffer, shape: logits.dims, dtype: logits.type };
  const probabilities = await softmax(device, x).finally(() => logits.dispose());
  const best = await topK(device, probabilities, { k }).finally(() => probabilities.data.destroy());

  const [values, indices] = await Promise.all(
    [best.values, best.indices].map(async (tensor) => {
      const { data } = await download(device, tensor);
      tensor.data.destroy();
      return [...data.slice(-k)]; // those of the last position
    }),
  );
  return indices.map((token, n) => ({ token, probability: values[n] }));
}
