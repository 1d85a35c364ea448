// axisfold's ops as kernels of TensorFlow.js's WebGPU backend.

import type { KernelConfig, KernelFunc, TensorInfo } from "@tensorflow/tfjs-core";
import * as kernels from "../kernels/index.js";
import { shapeText } from "./bundle/extents.js";
import type { Axis } from "./ops/axes.js";
import {
  argJob,
  cumsumJob,
  type Job,
  layerNormJob,
  reduceJob,
  type Spec,
  softmaxJob,
  topKJob,
  varianceJob,
} from "./ops/jobs.js";
import { importKernel, Library } from "./ops/library.js";
import { checkOptions } from "./run/tensors.js";

const BACKEND = "webgpu";

type TensorFlow = Pick<
  typeof import("@tensorflow/tfjs-core"),
  "env" | "getKernel" | "registerKernel" | "unregisterKernel"
>;

/** What this uses of the backend of TensorFlow.js 4.22. */
interface Backend {
  device: GPUDevice;
  tensorMap: { get(id: object): { resource?: unknown } };
  commandEncoder: GPUCommandEncoder;
  commandQueueOwnedIds: WeakSet<object>;
  dispatchCountInPass: number;
  makeTensorInfo(shape: number[], dtype: string): TensorInfo;
  uploadToGPU(id: object): void;
  ensureCommandEncoderReady(): void;
  endComputePassEncoder(): void;
  submitQueue(): void;
}

/** The attributes of all these kernels, and their inputs after the first. */
interface Arguments {
  axis?: Axis;
  reductionIndices?: Axis;
  dim?: number;
  keepDims?: boolean;
  ddof?: number;
  eps?: number;
  k: number;
  reverse?: boolean;
  exclusive?: boolean;
  weight?: TensorInfo;
  bias?: TensorInfo;
}

type Planner = (x: Spec, given: Arguments) => Job;

const reduce: Planner = (x, { axis, reductionIndices, keepDims }) =>
  reduceJob(x, { axis: axis ?? reductionIndices, keepdims: keepDims });
const argReduce: Planner = (x, { axis }) => argJob(x, { axis });

const KERNELS = {
  Sum: [kernels.sum, reduce],
  Mean: [kernels.mean, reduce],
  Min: [kernels.min, reduce],
  Max: [kernels.max, reduce],
  ArgMin: [kernels.argmin, argReduce],
  ArgMax: [kernels.argmax, argReduce],
  Softmax: [kernels.softmax, (x, { dim }) => softmaxJob(x, { axis: dim })],
  TopK: [kernels.topK, (x, { k }) => topKJob(x, { k })],
  Cumsum: [
    kernels.cumsum,
    (x, { axis, reverse, exclusive }) => cumsumJob(x, { axis, reverse, exclusive }),
  ],
  // TensorFlow.js has no kernels of these names.
  LogSumExp: [kernels.logsumexp, reduce],
  Variance: [
    kernels.variance,
    (x, { axis, keepDims, ddof }) => varianceJob(x, { axis, keepdims: keepDims, ddof }),
  ],
  LayerNorm: [
    kernels.layerNorm,
    (x, { axis, weight, bias, eps }) => layerNormJob(x, { axis, weight, bias, eps }),
  ],
} satisfies Record<string, [kernels.Family, Planner]>;

export type KernelName = keyof typeof KERNELS;

/** The kernel that each of ours stands in for. */
const originals = new WeakMap<KernelFunc, KernelConfig | undefined>();

/**
 * Load the float32 kernels, all or `only` some, and register them with `tf`, which must have its
 * WebGPU backend imported. Returns a function that puts TensorFlow.js's own back.
 */
export async function registerKernels(
  tf: TensorFlow,
  options: { only?: readonly KernelName[] } = {},
): Promise<() => void> {
  if (!tf?.getKernel) throw new TypeError("pass TensorFlow.js itself, as in registerKernels(tf)");
  if (!tf.getKernel("Sum", BACKEND))
    throw new Error("import @tensorflow/tfjs-backend-webgpu first");
  checkOptions(options, ["only"]);
  const { only = Object.keys(KERNELS) as KernelName[] } = options;
  const unknown = only.find((name) => !Object.hasOwn(KERNELS, name));
  if (unknown) {
    throw new RangeError(
      `there is no kernel ${unknown}; there are ${Object.keys(KERNELS).join(", ")}`,
    );
  }
  // A kernel of TensorFlow.js cannot wait, so all that it may need is loaded now.
  const loaded = await Promise.all(only.map((name) => importFamily(KERNELS[name][0])));
  for (const [n, kernelName] of only.entries()) {
    const original = originalOf(tf, kernelName);
    const kernelFunc = kernelOf(tf, kernelName, loaded[n], original);
    originals.set(kernelFunc, original);
    replace(tf, kernelName, { kernelName, backendName: BACKEND, kernelFunc });
  }
  return () => {
    for (const name of only) replace(tf, name, originalOf(tf, name));
  };
}

async function importFamily(family: kernels.Family): Promise<Map<string, kernels.Packed>> {
  const names = Object.keys(family).filter((name) => /^float32-(?!.*smallest)/.test(name));
  return new Map(
    await Promise.all(names.map(async (name) => [name, await importKernel(family, name)] as const)),
  );
}

function originalOf(tf: TensorFlow, name: string): KernelConfig | undefined {
  const current = tf.getKernel(name, BACKEND);
  return originals.has(current?.kernelFunc) ? originals.get(current.kernelFunc) : current;
}

function replace(tf: TensorFlow, name: string, config: KernelConfig | undefined): void {
  if (tf.getKernel(name, BACKEND)) tf.unregisterKernel(name, BACKEND);
  if (config) tf.registerKernel(config);
}

function kernelOf(
  tf: TensorFlow,
  name: KernelName,
  loaded: Map<string, kernels.Packed>,
  original: KernelConfig | undefined,
): KernelFunc {
  return (parameters) => {
    const backend = parameters.backend as Backend;
    const { logits, x = logits, ...operands } = parameters.inputs as Record<string, TensorInfo>;
    let job: Job;
    try {
      job = planFor(name, x, { ...parameters.attrs, ...operands } as unknown as Arguments);
    } catch (error) {
      if (original) return original.kernelFunc(parameters);
      throw new Error(`${name}: ${(error as Error).message}`, { cause: error });
    }
    const bufferOf = ({ dataId }: TensorInfo) => {
      backend.uploadToGPU(dataId);
      backend.commandQueueOwnedIds.add(dataId);
      return backend.tensorMap.get(dataId).resource as GPUBuffer;
    };
    const others = (job.operands ?? []).map(({ tensor }) => tensor as TensorInfo | undefined);
    const inputs = [x, ...others].map((each) => each && bufferOf(each));
    const results = job.results.map(({ shape, dtype }) =>
      backend.makeTensorInfo([...shape], dtype),
    );
    const outputs = results.map(bufferOf);
    const packed = loaded.get(job.kernel?.name as string) as kernels.Packed;
    // It joins the backend's own batch of commands.
    backend.ensureCommandEncoderReady();
    backend.endComputePassEncoder();
    const library = Library.of(backend.device, backend);
    library.encode(backend.commandEncoder, packed, job, inputs, outputs);
    if (++backend.dispatchCountInPass >= tf.env().getNumber("WEBGPU_DEFERRED_SUBMIT_BATCH_SIZE")) {
      backend.submitQueue();
    }
    return results.length === 1 ? results[0] : results;
  };
}

/** Throws for a call that our kernels cannot serve. */
function planFor(name: KernelName, x: TensorInfo, given: Arguments): Job {
  if (x.dtype !== "float32") throw new TypeError(`x must be float32, not ${x.dtype}`);
  const job = KERNELS[name][1]({ shape: x.shape, dtype: x.dtype }, given);
  if (!job.kernel) throw new RangeError("the input or the result is empty");
  for (const { name, shape, tensor } of job.operands ?? []) {
    const operand = tensor as TensorInfo | undefined;
    if (operand && (operand.dtype !== x.dtype || String(operand.shape) !== String(shape))) {
      throw new TypeError(`${name} must be float32 of shape ${shapeText(shape)}`);
    }
  }
  return job;
}
