import * as kernels from "../../kernels/index.js";
import type { NumberArray } from "../bundle/dtypes.js";
import type { Result, Tensor } from "../run/tensors.js";
import {
  type AxisOptions,
  argJob,
  type CumsumOptions,
  cumsumJob,
  type LayerNormOptions,
  layerNormJob,
  type ReduceOptions,
  reduceJob,
  softmaxJob,
  type TopKOptions,
  topKJob,
  type VarianceOptions,
  varianceJob,
} from "./jobs.js";
import { Library } from "./library.js";
import { perform } from "./perform.js";

/** A GPUBuffer holds float32, unless its tensor's `dtype` says float16. */
export type Data = GPUBuffer | NumberArray;
export type Indices<D extends Data> = D extends GPUBuffer ? GPUBuffer : Int32Array<ArrayBuffer>;

async function only<D>(results: Promise<Result<unknown>[]>): Promise<Result<D>> {
  return (await results)[0] as Result<D>;
}

/** The sum over `axis`, or of all elements. */
export function sum<D extends Data>(device: GPUDevice, x: Tensor<D>, options: ReduceOptions = {}) {
  return only<D>(perform("sum", kernels.sum, device, x, (x) => reduceJob(x, options, 0)));
}

/** The mean over `axis`, or of all elements. */
export function mean<D extends Data>(device: GPUDevice, x: Tensor<D>, options: ReduceOptions = {}) {
  return only<D>(perform("mean", kernels.mean, device, x, (x) => reduceJob(x, options, NaN)));
}

/** The least element, or NaN if there is one. */
export function min<D extends Data>(device: GPUDevice, x: Tensor<D>, options: ReduceOptions = {}) {
  return only<D>(perform("min", kernels.min, device, x, (x) => reduceJob(x, options)));
}

/** The greatest element, or NaN if there is one. */
export function max<D extends Data>(device: GPUDevice, x: Tensor<D>, options: ReduceOptions = {}) {
  return only<D>(perform("max", kernels.max, device, x, (x) => reduceJob(x, options)));
}

/** The index of the first least element, counted through the reduced axes in C order. */
export function argmin<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: ReduceOptions = {},
) {
  return only<Indices<D>>(perform("argmin", kernels.argmin, device, x, (x) => argJob(x, options)));
}

/** The index of the first greatest element, counted through the reduced axes in C order. */
export function argmax<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: ReduceOptions = {},
) {
  return only<Indices<D>>(perform("argmax", kernels.argmax, device, x, (x) => argJob(x, options)));
}

/** The sum of squared deviations from the mean, over the count less `ddof`. */
export function variance<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: VarianceOptions = {},
) {
  return only<D>(perform("variance", kernels.variance, device, x, (x) => varianceJob(x, options)));
}

/** `log(sum(exp(x)))`, which large values do not overflow. */
export function logsumexp<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: ReduceOptions = {},
) {
  return only<D>(
    perform("logsumexp", kernels.logsumexp, device, x, (x) => reduceJob(x, options, -Infinity)),
  );
}

/** `exp(x) / sum(exp(x))` over `axis`, or the last. */
export function softmax<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: AxisOptions = {},
) {
  return only<D>(perform("softmax", kernels.softmax, device, x, (x) => softmaxJob(x, options)));
}

/** `(x - mean) / sqrt(variance + eps) * weight + bias` over `axis`, or the last. */
export function layerNorm<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: LayerNormOptions<Tensor<Data>> = {},
) {
  return only<D>(
    perform("layerNorm", kernels.layerNorm, device, x, (x) => layerNormJob(x, options)),
  );
}

/** The sum up to each position along `axis`. With no axis, the result is flat. */
export function cumsum<D extends Data>(
  device: GPUDevice,
  x: Tensor<D>,
  options: CumsumOptions = {},
) {
  return only<D>(perform("cumsum", kernels.cumsum, device, x, (x) => cumsumJob(x, options)));
}

/** The `k` best elements along `axis`, or the last, best first. Ties go to the lower index. */
export async function topK<D extends Data>(device: GPUDevice, x: Tensor<D>, options: TopKOptions) {
  const [values, indices] = await perform("topK", kernels.topK, device, x, (x) =>
    topKJob(x, options),
  );
  return { values: values as Result<D>, indices: indices as Result<Indices<D>> };
}

/** Free the scratch memory that the ops keep for this device. A later call makes it anew. */
export function release(device: GPUDevice): void {
  Library.release(device);
}
