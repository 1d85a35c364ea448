export type { NumberArray, TypedArray } from "./bundle/dtypes.js";
export { type Bundle, loadBundle } from "./bundle/fetch.js";
export type { DType, Manifest } from "./bundle/manifest.js";
export { download } from "./download.js";
export { requestDevice } from "./gpu/device.js";
export type { Memory } from "./gpu/memory.js";
export { type CallOptions, type Description, type Inputs, type Kernel, load } from "./kernel.js";
export * from "./ops/index.js";
export type {
  AxisOptions,
  CumsumOptions,
  LayerNormOptions,
  ReduceOptions,
  TopKOptions,
  VarianceOptions,
} from "./ops/jobs.js";
export type { Result, Tensor } from "./run/tensors.js";
