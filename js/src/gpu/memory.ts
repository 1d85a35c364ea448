import { roundUp } from "../bundle/dtypes.js";
import type { Resource, TensorResource } from "../bundle/manifest.js";
import { BUFFER, MAP_READ_MODE, TEXTURE } from "./flags.js";

const ROW_ALIGNMENT = 256;

export type Memory = GPUBuffer | GPUTexture;

export const isBuffer = (data: unknown): data is GPUBuffer => "mapAsync" in Object(data);
export const isTexture = (data: unknown): data is GPUTexture => "createView" in Object(data);

export function createBuffer(device: GPUDevice, size: number): GPUBuffer {
  return device.createBuffer({ size, usage: BUFFER.STORAGE | BUFFER.COPY_SRC | BUFFER.COPY_DST });
}

/** A constant is filled too. */
export function createMemory(device: GPUDevice, resource: Resource): Memory {
  const { kind, bytes, words, format, size } = resource as Required<Resource>;
  if (kind === "buffer") {
    const buffer = createBuffer(device, bytes);
    if (words) device.queue.writeBuffer(buffer, 0, Uint32Array.from(words));
    return buffer;
  }
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = TEXTURE;
  const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC | COPY_DST;
  return device.createTexture({ size, format, usage, dimension: dimensionOf(resource) });
}

/** Refuse a buffer of the caller's that cannot be bound for `bytes`. */
export function checkBuffer(buffer: unknown, bytes: number, label: string): void {
  if (!isBuffer(buffer)) throw new Error(`${label} must be a GPUBuffer`);
  if (buffer.size < bytes) {
    throw new Error(
      `${label} is too small: its buffer has ${buffer.size} bytes, and needs ${bytes}`,
    );
  }
  if (!(buffer.usage & BUFFER.STORAGE)) throw new Error(`${label} needs the usage STORAGE`);
}

/** Refuse a texture of the caller's that cannot stand for the resource. */
export function checkTexture(
  texture: unknown,
  resource: Resource,
  label: string,
  { mayBeLarger = false } = {},
): void {
  const { role, size = [] } = resource;
  const dimension = dimensionOf(resource);
  if (!isTexture(texture) || texture.dimension !== dimension) {
    throw new Error(`${label} must be a ${dimension} GPUTexture`);
  }
  const own = [texture.width, texture.height, texture.depthOrArrayLayers];
  if (own.some((side, n) => (mayBeLarger ? side < size[n] : side !== size[n]))) {
    throw new Error(`${label} is ${own.join("x")} texels, but the bundle takes ${size.join("x")}`);
  }
  const usage = role === "input" ? "TEXTURE_BINDING" : "STORAGE_BINDING";
  if (!(texture.usage & TEXTURE[usage])) throw new Error(`${label} needs the usage ${usage}`);
}

export function checkLength(
  data: ArrayBufferView | ArrayBuffer,
  bytes: number,
  label: string,
): void {
  if (data.byteLength !== bytes) {
    throw new Error(`${label} has ${data.byteLength} bytes, but the bundle takes ${bytes}`);
  }
}

export function upload(
  device: GPUDevice,
  memory: Memory,
  { bytes, size = [] }: Resource,
  data: ArrayBufferView | ArrayBuffer,
): void {
  const source = ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
  const padded = (start: number, length: number) => {
    if (start + length <= source.length) return source.subarray(start, start + length);
    const copy = new Uint8Array(length);
    copy.set(source.subarray(start));
    return copy;
  };
  if (isBuffer(memory)) {
    // WebGPU writes only whole words.
    const whole = source.length - (source.length % 4);
    device.queue.writeBuffer(memory, 0, padded(0, whole));
    if (whole < source.length) device.queue.writeBuffer(memory, whole, padded(whole, 4));
  } else {
    const layout = { bytesPerRow: bytes / (size[1] * size[2]), rowsPerImage: size[1] };
    device.queue.writeTexture({ texture: memory }, padded(0, bytes), layout, size);
  }
}

/** Encode a copy, and return the function that collects it once that has been submitted. */
export function startDownload(
  device: GPUDevice,
  encoder: GPUCommandEncoder,
  memory: Memory,
  { bytes, size = [], tensor }: TensorResource,
): () => Promise<ArrayBuffer> {
  const rows = isBuffer(memory) ? 1 : size[1] * size[2];
  const rowBytes = bytes / rows;
  const pitch = roundUp(rowBytes, ROW_ALIGNMENT);
  const usage = BUFFER.MAP_READ | BUFFER.COPY_DST;
  const buffer = device.createBuffer({ size: rows * pitch, usage });
  if (isBuffer(memory)) {
    encoder.copyBufferToBuffer(memory, 0, buffer, 0, bytes);
  } else {
    const destination = { buffer, bytesPerRow: pitch, rowsPerImage: size[1] };
    encoder.copyTextureToBuffer({ texture: memory }, destination, size);
  }
  return async () => {
    await buffer.mapAsync(MAP_READ_MODE);
    const mapped = buffer.getMappedRange();
    const tight = new Uint8Array(tensor.bytes);
    for (let row = 0, at = 0; at < tight.length; row++, at += rowBytes) {
      tight.set(new Uint8Array(mapped, row * pitch, Math.min(rowBytes, tight.length - at)), at);
    }
    buffer.destroy();
    return tight.buffer;
  };
}

function dimensionOf({ kind }: Resource): GPUTextureDimension {
  return kind === "texture-3d" ? "3d" : "2d";
}
