import type { DType } from "./manifest.js";

export type NumberArray = ArrayBufferView & ArrayLike<number> & Iterable<number>;
export type TypedArray = NumberArray | BigInt64Array | BigUint64Array;

export interface ArrayType {
  new (buffer: ArrayBuffer): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

/** A 16-bit float that JavaScript has no array for is held as its bits. */
export const ARRAY_TYPES: Record<DType, ArrayType> = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  bfloat16: Uint16Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

export function product(extents: readonly number[]): number {
  return extents.reduce((a, b) => a * b, 1);
}

export function tensorBytes(shape: readonly number[], dtype: DType): number {
  return product(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
}

export function roundUp(count: number, multiple: number): number {
  return Math.ceil(count / multiple) * multiple;
}
