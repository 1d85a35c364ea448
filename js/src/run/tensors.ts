import { ARRAY_TYPES, roundUp, type TypedArray, tensorBytes } from "../bundle/dtypes.js";
import { shapeText } from "../bundle/extents.js";
import type { DType, TensorResource } from "../bundle/manifest.js";
import { isCount } from "../bundle/schema.js";
import { checkBuffer, checkTexture, isBuffer, isTexture, type Memory } from "../gpu/memory.js";

/** Elements in C order, or the texels of a packed layout. */
export interface Tensor<Data = TypedArray | GPUBuffer | GPUTexture> {
  data: Data;
  shape: readonly number[];
  dtype?: DType;
}

/** A tensor that axisfold made. */
export interface Result<Data> extends Tensor<Data> {
  shape: number[];
  dtype: DType;
}

/** What one binding holds on every device. */
export const BINDING_BYTES = 1 << 27;

/** A bundle's buffers are a multiple of this long. */
const PADDING = 16;

/** Besides a dtype's own array, what may hold it. */
const OTHER_ARRAYS: Partial<Record<DType, string>> = {
  float16: "Uint16Array",
  uint8: "Uint8ClampedArray",
};

/** The name of a typed array's kind, also if it comes from another realm. */
export function arrayName(data: unknown): string {
  return Object.prototype.toString.call(data).slice("[object ".length, -1);
}

export function checkDevice(device: GPUDevice): void {
  if (!device?.queue) throw new TypeError("the device must be a GPUDevice");
}

/** Refuse options that would otherwise be ignored, such as a misspelt one. */
export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError(`the options must be an object, such as { ${known[0]} }`);
  }
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`there is no option ${unknown}; there are ${known.join(", ")}`);
}

export function checkShape(shape: unknown, label: string): void {
  if (!shape) throw new TypeError(`${label} must be { data, shape }`);
  if (!Array.isArray(shape) || !shape.every(isCount)) {
    throw new TypeError(`the shape of ${label} must be an array of whole numbers, not ${shape}`);
  }
}

/** Refuse what is not `{ data, shape }`. */
export function checkForm(tensor: Tensor | undefined, label: string): asserts tensor {
  checkShape(tensor?.shape, label);
  const data = tensor?.data;
  if (!ArrayBuffer.isView(data) && !isBuffer(data) && !isTexture(data)) {
    const found = arrayName(data);
    throw new TypeError(`the data of ${label} must be a typed array or on the GPU, not ${found}`);
  }
}

/** Refuse a tensor that does not hold what the resource describes. */
export function checkContents(given: Tensor, resource: TensorResource, label: string): void {
  const { data } = given;
  const { shape, dtype, bytes } = resource.tensor;
  if ((given.dtype ?? dtype) !== dtype) {
    throw new TypeError(`${label} is ${given.dtype}, but must be ${dtype}`);
  }
  if (String(given.shape) !== String(shape)) {
    throw new Error(`${label} has shape ${shapeText(given.shape)}, not ${shapeText(shape)}`);
  }
  const described = `${label}, ${dtype} of shape ${shapeText(shape)},`;
  if (ArrayBuffer.isView(data)) {
    const { name, BYTES_PER_ELEMENT } = ARRAY_TYPES[dtype];
    if (![name, OTHER_ARRAYS[dtype]].includes(arrayName(data))) {
      throw new TypeError(`${described} needs the array type ${name}, not ${arrayName(data)}`);
    }
    if (data.byteLength !== bytes) {
      throw new Error(
        `${described} needs ${bytes / BYTES_PER_ELEMENT} elements, not ${data.length}`,
      );
    }
  } else if (resource.kind === "buffer") {
    checkBuffer(data, roundUp(bytes, 4), described);
    if ((data as GPUBuffer).mapState !== "unmapped") throw new Error(`${label} is still mapped`);
  } else {
    checkTexture(data, resource, label);
    const { format } = data as GPUTexture;
    if (format !== resource.format) {
      throw new Error(`${label} has the format ${format}, but the bundle takes ${resource.format}`);
    }
  }
}

/** WebGPU cannot bind one piece of memory both to read and to write. */
export function checkDistinct(inputs: readonly Memory[], results: readonly Memory[]): void {
  for (const [n, result] of results.entries()) {
    if (inputs.includes(result) || results.indexOf(result) < n) {
      throw new Error(`result ${n} shares its memory with an input or another result`);
    }
  }
}

/** A float16 result is bits if the float16 inputs were. */
export function asTypedArray(bytes: ArrayBuffer, dtype: DType, inputs: Tensor[]): TypedArray {
  const asBits =
    dtype === "float16" && inputs.some(({ data }) => arrayName(data) === "Uint16Array");
  return new (asBits ? Uint16Array : ARRAY_TYPES[dtype])(bytes);
}

/** A tensor in a buffer, as a manifest would describe it. */
export function resourceOf({ shape, dtype }: Omit<Required<Tensor>, "data">): TensorResource {
  const bytes = tensorBytes(shape, dtype);
  const tensor = { shape: [...shape], dtype, layout: "buffer", bytes };
  return { role: "input", kind: "buffer", bytes: roundUp(bytes || 1, PADDING), tensor };
}
