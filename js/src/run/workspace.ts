import { roundUp } from "../bundle/dtypes.js";
import type { Resource } from "../bundle/manifest.js";
import { BUFFER } from "../gpu/flags.js";
import { createBuffer, createMemory, type Memory } from "../gpu/memory.js";

/** The arguments of 1,024 dispatches, at WebGPU's default alignment. */
const PAGE_BYTES = 1 << 18;
/** The partial states of most split reductions fit, so most scratch never grows. */
const LEAST_SCRATCH_BYTES = 1 << 18;

/**
 * The memory that calls need besides their inputs and results.
 *
 * An encoder may be submitted at any later time. So arguments are never overwritten, and a buffer
 * that is replaced is left to the garbage collector, or to `destroy` if that comes first.
 */
export class Workspace {
  #scratch = new Map<string, GPUBuffer>();
  #constants = new Map<number[], Memory>();
  #replaced: WeakRef<GPUBuffer>[] = [];
  #page: GPUBuffer;
  #used = 0;

  constructor(readonly device: GPUDevice) {
    this.#page = this.#newPage();
  }

  /** A uniform binding that holds these words for good. */
  argumentBlock(words: readonly number[]): GPUBufferBinding {
    const size = 4 * words.length;
    if (this.#used + size > PAGE_BYTES) {
      this.#retire(this.#page);
      [this.#page, this.#used] = [this.#newPage(), 0];
    }
    const block = { buffer: this.#page, offset: this.#used, size };
    this.device.queue.writeBuffer(block.buffer, block.offset, Uint32Array.from(words));
    this.#used += roundUp(size, this.device.limits.minUniformBufferOffsetAlignment);
    return block;
  }

  /** The buffer that all calls share under `name`. `fill` is called when it is a new one. */
  scratch(name: string, bytes: number, fill?: (buffer: GPUBuffer) => void): GPUBuffer {
    let buffer = this.#scratch.get(name);
    if (!buffer || buffer.size < bytes) {
      if (buffer) this.#retire(buffer);
      const roomy = Math.max(2 ** Math.ceil(Math.log2(bytes)), LEAST_SCRATCH_BYTES);
      buffer = createBuffer(this.device, Math.min(roomy, this.device.limits.maxBufferSize));
      fill?.(buffer);
      this.#scratch.set(name, buffer);
    }
    return buffer;
  }

  constant(resource: Resource): Memory {
    const words = resource.words ?? [];
    const memory = this.#constants.get(words) ?? createMemory(this.device, resource);
    this.#constants.set(words, memory);
    return memory;
  }

  destroy(): void {
    for (const each of [this.#page, ...this.#scratch.values(), ...this.#constants.values()]) {
      each.destroy();
    }
    for (const each of this.#replaced) each.deref()?.destroy();
  }

  #retire(buffer: GPUBuffer): void {
    this.#replaced = [...this.#replaced.filter((each) => each.deref()), new WeakRef(buffer)];
  }

  #newPage(): GPUBuffer {
    return this.device.createBuffer({ size: PAGE_BYTES, usage: BUFFER.UNIFORM | BUFFER.COPY_DST });
  }
}
