// Asks each op for many shapes within one binding, with no GPU. Prints the kernels that went unused
// and the calls that a device of WebGPU's default limits would refuse.

import { resolveExtents } from "./node_modules/axisfold/dist/bundle/extents.js";
import { launchAt } from "./node_modules/axisfold/dist/bundle/launch.js";
import { checkManifest } from "./node_modules/axisfold/dist/bundle/schema.js";
import { checkSizes } from "./node_modules/axisfold/dist/gpu/device.js";
import * as jobs from "./node_modules/axisfold/dist/ops/jobs.js";
import * as kernels from "./node_modules/axisfold/kernels/index.js";

const DEVICE = {
  limits: {
    maxComputeWorkgroupsPerDimension: 65_535,
    maxStorageBufferBindingSize: 2 ** 27,
    maxBufferSize: 2 ** 28,
  },
};
const DRAWS = Number(process.argv[2]);

let state = 1;
function random() {
  state = (state * 48_271) % (2 ** 31 - 1);
  return state / 2 ** 31;
}
const flip = () => random() < 0.5;

/** Half are about as large as `most` allows. */
function shapeOf(rank, most) {
  const shares = Array.from({ length: rank }, () => random() ** 2);
  const size = flip() ? most : most ** random();
  const total = shares.reduce((a, b) => a + b);
  return shares.map((share) => Math.floor(size ** (share / total)));
}

const JOBS = {
  argmin: jobs.argJob,
  argmax: jobs.argJob,
  variance: jobs.varianceJob,
  softmax: jobs.softmaxJob,
  layerNorm: (x, options) => jobs.layerNormJob(x, { ...options, weight: flip() }),
  cumsum: (x, options) => jobs.cumsumJob(x, { ...options, reverse: flip(), exclusive: flip() }),
  topK(x, options) {
    const k = Math.round(Math.min(x.shape[1], 16_384) ** random());
    return jobs.topKJob(x, { ...options, k, largest: flip() });
  },
};

const [unused, refused] = [[], []];
for (const [op, family] of Object.entries(kernels)) {
  const manifests = new Map();
  for (let draw = 0; draw < DRAWS; draw++) {
    const rank = 2 + Math.floor(random() * (op === "topK" || op === "cumsum" ? 2 : 4));
    const dtype = flip() ? "float32" : "float16";
    const x = { shape: shapeOf(rank, dtype === "float32" ? 2 ** 25 : 2 ** 26), dtype };
    try {
      const { name, extents } = (JOBS[op] ?? jobs.reduceJob)(x, {
        axis: rank > 3 ? [1, 3] : 1,
      }).kernel;
      const { manifest } = (await family[name]()).default;
      if (!manifests.has(name)) checkManifest(manifest);
      manifests.set(name, manifest);
      checkSizes(launchAt(manifest, resolveExtents(manifest, extents)), DEVICE);
    } catch ({ message }) {
      const isPastOneBinding = /^the (indices|result), .* one binding holds/.test(message);
      if (!isPastOneBinding) refused.push(`${op} of ${dtype} ${x.shape}: ${message}`);
    }
  }
  unused.push(...Object.keys(family).filter((name) => !manifests.has(name)));
}
console.log(JSON.stringify({ unused, refused }));
