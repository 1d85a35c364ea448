import { type Extents, resolveExtents, type Shapes } from "./bundle/extents.js";
import type { Bundle } from "./bundle/fetch.js";
import { launchAt } from "./bundle/launch.js";
import {
  checkNames,
  inputNames,
  type Manifest,
  type Resource,
  type TensorResource,
} from "./bundle/manifest.js";
import { checkDependents, type Scalars, scalarWords } from "./bundle/scalars.js";
import { checkManifest } from "./bundle/schema.js";
import { checked, checkRequirements, checkSizes } from "./gpu/device.js";
import { BUFFER } from "./gpu/flags.js";
import {
  checkBuffer,
  checkLength,
  checkTexture,
  createMemory,
  type Memory,
  startDownload,
  upload,
} from "./gpu/memory.js";
import { bindStep, describePipeline, encodeSteps, type Step } from "./gpu/pipelines.js";

export { loadBundle } from "./bundle/fetch.js";
export { requestDevice } from "./gpu/device.js";
export { inputNames };

type HostData = ArrayBufferView | ArrayBuffer;
type Inputs = Record<string, Memory | undefined>;
interface Sizes {
  extents?: Extents;
  shapes?: Shapes;
}

/** A bundle at one set of extents, with its memory. */
export class Reduction {
  /**
   * Compile the bundle. `inputs` has, by name, buffers or textures of yours to read in place of
   * new ones. `input` is short for `inputs: { x }`. A bundle with dimensions needs their
   * `extents`, or the inputs' `shapes`, by name. Any `shapes` are checked.
   */
  static async create(
    device: GPUDevice,
    { manifest, open }: Bundle,
    { input, inputs, ...sizes }: { input?: Memory; inputs?: Inputs } & Sizes = {},
  ): Promise<Reduction> {
    checkManifest(manifest);
    const texts = await Promise.all(
      manifest.shaders.map(async (shader) => (await open(shader.source)).text()),
    );
    return checked(device, () => new Reduction(device, manifest, texts, input, inputs, sizes));
  }

  /** The manifest's resources, with their sizes and shapes at these extents. */
  readonly descriptions: Resource[];
  /** The GPUBuffer or GPUTexture for each of them. */
  readonly resources: Memory[];
  /** Those of the results, in order. */
  readonly results: Memory[];
  #device: GPUDevice;
  #manifest: Manifest;
  #names: string[];
  #filled: Set<number>;
  #changed: Scalars = {};
  #steps: Step[];
  #argumentBlocks: { buffer: GPUBuffer; fields: string[] }[] = [];
  #owned: Memory[] = [];

  constructor(
    device: GPUDevice,
    manifest: Manifest,
    texts: string[],
    input?: Memory,
    inputs?: Inputs,
    { extents, shapes }: Sizes = {},
  ) {
    checkRequirements(manifest, device);
    const launch = launchAt(manifest, resolveExtents(manifest, extents, shapes));
    checkSizes(launch, device);
    this.#device = device;
    this.#manifest = manifest;
    this.#names = inputNames(manifest);
    this.descriptions = launch.resources;
    const theirs = this.#byIndex({ ...(input && { x: input }), ...inputs });
    for (const [n, memory] of theirs) {
      const [resource, label] = [launch.resources[n], this.#label(n)];
      if (resource.kind === "buffer") checkBuffer(memory, resource.bytes, label);
      else checkTexture(memory, resource, label, { mayBeLarger: !manifest.dimensions });
    }
    this.#filled = new Set(theirs.keys());
    this.resources = launch.resources.map(
      (each, n) => theirs.get(n) ?? this.#own(createMemory(device, each)),
    );
    this.results = this.resources.filter((_, n) => launch.resources[n].role === "result");
    const pipelines: GPUComputePipeline[] = [];
    this.#steps = launch.dispatches.map((dispatch) => {
      const [n, shader] = [dispatch.shader, manifest.shaders[dispatch.shader]];
      pipelines[n] ??= device.createComputePipeline(describePipeline(device, shader, texts[n]));
      const usage = BUFFER.UNIFORM | BUFFER.COPY_DST;
      const buffer = this.#own(device.createBuffer({ size: shader.arguments.bytes, usage }));
      device.queue.writeBuffer(buffer, 0, Uint32Array.from(dispatch.arguments));
      this.#argumentBlocks.push({ buffer, fields: shader.arguments.fields });
      return bindStep(device, pipelines[n], shader, dispatch, this.resources, { buffer });
    });
  }

  /** Give new values, by name, to a fused function's run-time scalars. */
  setScalars(values: Scalars): void {
    for (const [field, word] of scalarWords(this.#manifest.scalars ?? [], values)) {
      for (const { buffer, fields } of this.#argumentBlocks) {
        const at = fields.indexOf(field);
        if (at >= 0) this.#device.queue.writeBuffer(buffer, 4 * at, Uint32Array.of(word));
      }
    }
    this.#changed = { ...this.#changed, ...values };
  }

  /** Add the reduction to a command encoder of yours. */
  encode(encoder: GPUCommandEncoder): void {
    checkDependents(this.#manifest.scalars ?? [], Object.keys(this.#changed));
    encodeSteps(encoder, this.#steps);
  }

  /**
   * Upload `data`, if it is given; reduce; and return each result's ArrayBuffer. `data` is a typed
   * array for x, or an object of them by name. An input that it leaves out keeps its values.
   */
  async run(data?: HostData | Record<string, HostData>): Promise<ArrayBuffer[]> {
    const device = this.#device;
    const downloads = await checked(device, () => {
      if (data)
        this.#upload(("byteLength" in data ? { x: data } : data) as Record<string, HostData>);
      const encoder = device.createCommandEncoder();
      this.encode(encoder);
      const started = (this.descriptions as TensorResource[]).flatMap((each, n) =>
        each.role === "result" ? [startDownload(device, encoder, this.resources[n], each)] : [],
      );
      device.queue.submit([encoder.finish()]);
      return started;
    });
    return Promise.all(downloads.map((finish) => finish()));
  }

  destroy(): void {
    for (const resource of this.#owned) resource.destroy();
  }

  #byIndex<T>(byName: Record<string, T | undefined>): Map<number, T> {
    checkNames("input", byName, this.#names);
    const indexed = new Map<number, T>();
    for (const [name, value] of Object.entries(byName)) {
      if (value) indexed.set(this.#names.indexOf(name), value);
    }
    return indexed;
  }

  #upload(byName: Record<string, HostData>): void {
    for (const [n, data] of this.#byIndex(byName)) {
      const resource = this.descriptions[n] as TensorResource;
      checkLength(data, resource.tensor.bytes, this.#label(n));
      upload(this.#device, this.resources[n], resource, data);
      this.#filled.add(n);
    }
    // A forgotten mask would be all zeros, and give a result that looks real.
    const absent = this.#names.find((_, n) => !this.#filled.has(n));
    if (absent) throw new Error(`the input ${absent} has no values; pass { ${absent} } to run`);
  }

  #label(n: number): string {
    return this.#names.length > 1 ? `the input ${this.#names[n]}` : "the input";
  }

  #own<T extends Memory>(resource: T): T {
    this.#owned.push(resource);
    return resource;
  }
}
