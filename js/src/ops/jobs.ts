// What each op asks of its kernels, from shapes and options alone.

import { product, tensorBytes } from "../bundle/dtypes.js";
import { shapeText } from "../bundle/extents.js";
import type { DType } from "../bundle/manifest.js";
import type { Scalars } from "../bundle/scalars.js";
import { BINDING_BYTES, checkOptions } from "../run/tensors.js";
import { type Axis, mergeAxes, normalizeAxes } from "./axes.js";

// These are as in scripts/generate_kernels.py.
const SMALL_K = 128;
const LARGEST_K = 16_384;
const FOR_ROWS_ONLY = ["plain", "few"];

export interface Spec {
  shape: readonly number[];
  dtype: DType;
}

export interface Job {
  results: Spec[];
  /** Absent if the input or the results are empty. */
  kernel?: { name: string; extents: Record<string, number>; scalars?: Scalars };
  /** What the results are filled with when there is no kernel. */
  fill?: number;
  /** The inputs after `x`. One with no `tensor` is all `otherwise`. */
  operands?: (Spec & { name: string; tensor?: unknown; otherwise: number })[];
}

export interface AxisOptions {
  /** One axis or several, which may be negative. `null` is every axis. */
  axis?: Axis;
}
export interface ReduceOptions extends AxisOptions {
  /** Reduced axes stay, with extent 1. */
  keepdims?: boolean;
}
export interface VarianceOptions extends ReduceOptions {
  /** The divisor is the count less this. */
  ddof?: number;
}
export interface LayerNormOptions<Operand> extends AxisOptions {
  /** Shaped like the reduced axes, in ascending order. */
  weight?: Operand;
  bias?: Operand;
  eps?: number;
}
export interface TopKOptions extends AxisOptions {
  k: number;
  /** `false` gives the smallest. */
  largest?: boolean;
}
export interface CumsumOptions extends AxisOptions {
  /** Go from the last element to the first. */
  reverse?: boolean;
  /** Leave out the element at the position itself. */
  exclusive?: boolean;
}

/** `ofNothing` is the result over no elements, if there is one. */
export function reduceJob(
  x: Spec,
  options: ReduceOptions,
  ofNothing?: number,
  dtype = x.dtype,
): Job {
  checkOptions(options, ["axis", "keepdims"]);
  const axes = normalizeAxes(options.axis ?? null, x.shape.length);
  const shape = options.keepdims
    ? x.shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent))
    : x.shape.filter((_, axis) => !axes.includes(axis));
  if (ofNothing === undefined && !countAlong(x, axes)) {
    throw new RangeError(`the axes ${shapeText(axes)} of ${shapeText(x.shape)} have no elements`);
  }
  return { ...jobOf(x, axes, 2, [{ shape, dtype }]), fill: ofNothing };
}

export function argJob(x: Spec, options: ReduceOptions): Job {
  return reduceJob(x, options, undefined, "int32");
}

export function varianceJob(x: Spec, options: VarianceOptions): Job {
  checkOptions(options, ["axis", "keepdims", "ddof"]);
  const { ddof = 0, ...others } = options;
  checkAmount("ddof", ddof);
  const job = reduceJob(x, others, NaN);
  const count = countAlong(x, normalizeAxes(options.axis ?? null, x.shape.length));
  if (job.kernel) job.kernel.scalars = { correction: count / Math.max(count - ddof, 0) };
  return job;
}

export function softmaxJob(x: Spec, options: AxisOptions): Job {
  checkOptions(options, ["axis"]);
  const { axis = -1 } = options;
  return jobOf(x, normalizeAxes(axis, x.shape.length), 2, [x]);
}

export function layerNormJob(x: Spec, options: LayerNormOptions<unknown>): Job {
  checkOptions(options, ["axis", "weight", "bias", "eps"]);
  const { axis = -1, weight, bias, eps = 1e-5 } = options;
  checkAmount("eps", eps);
  const axes = normalizeAxes(axis, x.shape.length);
  const job = jobOf(x, axes, 2, [x], { plain: !weight && !bias });
  if (job.kernel) job.kernel.scalars = { "(eps ** 0.5)": Math.sqrt(eps) };
  const spec = { shape: axes.map((each) => x.shape[each]), dtype: x.dtype };
  const operands = [
    { ...spec, name: "weight", tensor: weight, otherwise: 1 },
    { ...spec, name: "bias", tensor: bias, otherwise: 0 },
  ];
  return job.kernel?.name.endsWith("plain") ? job : { ...job, operands };
}

export function topKJob(x: Spec, options: TopKOptions): Job {
  checkOptions(options, ["k", "axis", "largest"]);
  const { k, axis = -1, largest = true } = options;
  const axes = normalizeAxes(axis, x.shape.length);
  if (!axes.length) throw new RangeError("there must be an axis to choose along");
  const most = Math.min(countAlong(x, axes), LARGEST_K);
  if (!Number.isInteger(k) || k < 0 || k > most) {
    throw new RangeError(`k must be a whole number from 0 to ${most}, not ${k}`);
  }
  // Several axes become one, which lies where their elements do.
  const place = axes.findLast((each) => x.shape[each] > 1) ?? axes[0];
  const shape = x.shape.flatMap((extent, n) => (n === place ? k : axes.includes(n) ? [] : extent));
  // The kernels write 64-bit indices, which the runner narrows.
  checkFits("the indices", { shape, dtype: "int64" });
  const results: Spec[] = [x.dtype, "int32" as const].map((dtype) => ({ shape, dtype }));
  const job = jobOf(x, axes, 1, results, { smallest: !largest, few: k <= SMALL_K });
  if (job.kernel) job.kernel.extents.k = k;
  return job;
}

export function cumsumJob(x: Spec, options: CumsumOptions): Job {
  checkOptions(options, ["axis", "reverse", "exclusive"]);
  const { axis = null, reverse = false, exclusive = false } = options;
  const result = { ...x, shape: axis === null ? [product(x.shape)] : x.shape };
  return jobOf(x, normalizeAxes(axis, x.shape.length), 1, [result], { reverse, exclusive });
}

/** A kernel's name is its dtype, its form, and those of `flags` that are set. */
function jobOf(
  x: Spec,
  axes: number[],
  mostRuns: 1 | 2,
  results: Spec[],
  flags: Record<string, boolean> = {},
): Job {
  checkFits("x", x);
  for (const result of results) checkFits("the result", result);
  if (!product(x.shape) || !product(results[0].shape)) return { results };
  const { form, extents } = mergeAxes(x.shape, axes, mostRuns);
  const set = Object.keys(flags).filter(
    (flag) => flags[flag] && (form === "rows" || !FOR_ROWS_ONLY.includes(flag)),
  );
  return { results, kernel: { name: [x.dtype, form, ...set].join("-"), extents } };
}

function countAlong({ shape }: Spec, axes: number[]): number {
  return product(axes.map((axis) => shape[axis]));
}

function checkAmount(name: string, value: number): void {
  if (!Number.isFinite(value) || value < 0) {
    throw new RangeError(`${name} must be a number that is not negative, not ${value}`);
  }
}

function checkFits(label: string, { shape, dtype }: Spec): void {
  const bytes = tensorBytes(shape, dtype);
  if (bytes > BINDING_BYTES) {
    throw new RangeError(
      `${label}, ${dtype} of shape ${shapeText(shape)}, would take ${bytes} bytes, ` +
        `but one binding holds ${BINDING_BYTES}`,
    );
  }
}
