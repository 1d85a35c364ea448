// The generated kernels, loaded on demand, and each device's runners of them.

import type { Family, Packed } from "../../kernels/index.js";
import { resolveExtents } from "../bundle/extents.js";
import type { DType, Manifest } from "../bundle/manifest.js";
import { type Call, Runner } from "../run/runner.js";
import { Workspace } from "../run/workspace.js";
import type { Job } from "./jobs.js";

const HALF_BITS = new Map([
  [0, 0],
  [1, 0x3c00],
  [-Infinity, 0xfc00],
  [NaN, 0x7e00],
]);

/** `bytes` of one of the values above. */
export function filledWith(value: number, dtype: DType, bytes: number) {
  if (dtype === "float16") return new Uint16Array(bytes / 2).fill(HALF_BITS.get(value) as number);
  return new Float32Array(bytes / 4).fill(value);
}

export class Library {
  static #ofOwner = new WeakMap<object, Library>();

  /** An `owner` that submits its commands later has its own, which `release` leaves alone. */
  static of(device: GPUDevice, owner: object = device): Library {
    const library = Library.#ofOwner.get(owner) ?? new Library(device);
    Library.#ofOwner.set(owner, library);
    return library;
  }

  static release(device: GPUDevice): void {
    Library.#ofOwner.get(device)?.workspace.destroy();
    Library.#ofOwner.delete(device);
  }

  readonly workspace: Workspace;
  #runners = new Map<Packed, Runner>();

  private constructor(device: GPUDevice) {
    this.workspace = new Workspace(device);
  }

  /** Compile what the job needs of its kernel, which is `packed`, without stalling the queue. */
  compile(packed: Packed, job: Job): Promise<void> {
    const [runner, { dispatches }] = this.#prepare(packed, job);
    return runner.compile(dispatches.map(({ shader }) => shader));
  }

  /** `inputs` has `x`, then a buffer or nothing for each of the job's operands. */
  encode(
    encoder: GPUCommandEncoder,
    packed: Packed,
    job: Job,
    [x, ...others]: (GPUBuffer | undefined)[],
    results: GPUBuffer[],
  ): void {
    const [runner, call] = this.#prepare(packed, job);
    const operands = (job.operands ?? []).map(
      ({ otherwise, dtype }, n) =>
        others[n] ?? this.#filled(otherwise, dtype, call.resources[n + 1].bytes),
    );
    runner.encode(encoder, call, [x as GPUBuffer, ...operands, ...results], true);
  }

  #prepare(packed: Packed, { kernel }: Job): [Runner, Call] {
    const runner = this.#runners.get(packed) ?? this.#unpack(packed);
    this.#runners.set(packed, runner);
    return [runner, runner.call(resolveExtents(runner.manifest, kernel?.extents), kernel?.scalars)];
  }

  #filled(value: number, dtype: DType, bytes: number): GPUBuffer {
    const { workspace } = this;
    return workspace.scratch(`${dtype} ${value}`, bytes, (buffer) =>
      workspace.device.queue.writeBuffer(buffer, 0, filledWith(value, dtype, buffer.size)),
    );
  }

  #unpack({ manifest, lines, shaders }: Packed): Runner {
    const texts = shaders.map((numbers) => numbers.map((n) => lines[n]).join("\n"));
    return new Runner(this.workspace, manifest as Manifest, texts);
  }
}

export async function importKernel(family: Family, name: string): Promise<Packed> {
  return (await family[name]()).default;
}
