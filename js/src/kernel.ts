import type { NumberArray, TypedArray } from "./bundle/dtypes.js";
import { type Extents, resolveExtents } from "./bundle/extents.js";
import { type Bundle, loadBundle } from "./bundle/fetch.js";
import {
  checkNames,
  type DType,
  inputNames,
  type Manifest,
  type TensorResource,
} from "./bundle/manifest.js";
import type { Scalars } from "./bundle/scalars.js";
import { checkManifest } from "./bundle/schema.js";
import { checked } from "./gpu/device.js";
import { createMemory, type Memory, startDownload, upload } from "./gpu/memory.js";
import { type Call, Runner } from "./run/runner.js";
import {
  arrayName,
  asTypedArray,
  checkContents,
  checkDevice,
  checkDistinct,
  checkForm,
  checkOptions,
  checkShape,
  type Result,
  type Tensor,
} from "./run/tensors.js";
import { Workspace } from "./run/workspace.js";

/** A bundle's inputs by name, or its only one. */
export type Inputs<T> = T | Readonly<Record<string, T>>;

export interface CallOptions {
  /** Extents by name, for the dimensions that no input's shape gives, such as top-k's `k`. */
  extents?: Extents;
  /** A fused function's run-time scalars, by name. One that is left out has its planned value. */
  scalars?: Scalars;
}

/** A result's memory: the bytes of a buffer, or the format and size of a texture. */
export interface Description {
  shape: number[];
  dtype: DType;
  bytes: number;
  format?: GPUTextureFormat;
  size?: number[];
}

type Shaped = Pick<Tensor, "shape">;

const isBundle = (source: unknown): source is Bundle => "manifest" in Object(source);

/** Fetch and compile the bundle in the folder at `url`. */
export async function load(url: string | URL | Bundle, device: GPUDevice): Promise<Kernel> {
  checkDevice(device);
  const bundle = isBundle(url) ? url : await loadBundle(url);
  const { manifest } = bundle;
  checkManifest(manifest);
  const texts = await Promise.all(
    manifest.shaders.map(async (shader) => (await bundle.open(shader.source)).text()),
  );
  const workspace = new Workspace(device);
  try {
    const runner = new Runner(workspace, manifest, texts);
    if (!manifest.dimensions) runner.call(new Map());
    await runner.compile([...texts.keys()]);
    return new Kernel(runner);
  } catch (error) {
    workspace.destroy();
    throw error;
  }
}

/** A compiled bundle, for any extents within its bounds. */
export class Kernel {
  readonly manifest: Manifest;
  #runner?: Runner;
  #device: GPUDevice;
  #names: string[];

  constructor(runner: Runner) {
    this.manifest = runner.manifest;
    this.#runner = runner;
    this.#device = runner.workspace.device;
    this.#names = inputNames(runner.manifest);
  }

  /** The results that inputs of these shapes would have. */
  describe(inputs: Inputs<Shaped>, options: CallOptions = {}): Description[] {
    return resultsOf(this.#call(this.#inOrder(inputs), options)).map(
      ({ tensor: { shape, dtype }, bytes, format, size }) => ({
        shape: [...shape],
        dtype,
        bytes,
        ...(size && { format, size: [...size] }),
      }),
    );
  }

  /** New memory for those results, which is yours to destroy. */
  createResults<M extends Memory = GPUBuffer>(
    inputs: Inputs<Shaped>,
    options: CallOptions = {},
  ): Result<M>[] {
    const results = resultsOf(this.#call(this.#inOrder(inputs), options));
    return results.map((each) => resultOf(each, createMemory(this.#device, each) as M));
  }

  /**
   * Add a compute pass to your encoder, and return the results with their shapes. A call that
   * repeats an earlier one's shapes, scalars and memory creates nothing on the device.
   */
  encode<M extends Memory>(
    encoder: GPUCommandEncoder,
    inputs: Inputs<Tensor<Memory>>,
    results: readonly (M | Tensor<M>)[],
    options: CallOptions = {},
  ): Result<M>[] {
    const [call, tensors] = this.#checkedCall(inputs, options);
    const described = resultsOf(call);
    if (!Array.isArray(results) || results.length !== described.length) {
      throw new TypeError(`the results must be an array of ${described.length}`);
    }
    const filled = described.map((resource, n) => {
      const given = results[n]?.data ? results[n] : resultOf(resource, results[n]);
      checkForm(given, `result ${n}`);
      checkContents(given, resource, `result ${n}`);
      return resultOf(resource, given.data as M);
    });
    const [sources, sinks] = [tensors, filled].map((each) =>
      each.map(({ data }) => data as Memory),
    );
    if ([...sources, ...sinks].some(ArrayBuffer.isView)) {
      throw new TypeError("encode takes only memory on the GPU; use run for typed arrays");
    }
    checkDistinct(sources, sinks);
    this.#alive().encode(encoder, call, [...sources, ...sinks]);
    return filled;
  }

  /** Upload those inputs that are typed arrays, run, and download the results. */
  async run<A extends TypedArray = NumberArray>(
    inputs: Inputs<Tensor>,
    options: CallOptions = {},
  ): Promise<Result<A>[]> {
    const device = this.#device;
    const [call, tensors] = this.#checkedCall(inputs, options);
    const results = resultsOf(call);
    const downloads = await checked(device, () => {
      const owned: Memory[] = [];
      const memories = call.resources.slice(0, tensors.length + results.length).map((each, n) => {
        const data = tensors[n]?.data;
        if (data && !ArrayBuffer.isView(data)) return data;
        const memory = createMemory(device, each);
        owned.push(memory);
        if (data) upload(device, memory, each, data);
        return memory;
      });
      const encoder = device.createCommandEncoder();
      this.#alive().encode(encoder, call, memories);
      const started = results.map((each, n) =>
        startDownload(device, encoder, memories[tensors.length + n], each),
      );
      device.queue.submit([encoder.finish()]);
      for (const memory of owned) memory.destroy();
      return started;
    });
    const halves = tensors.filter((_, n) => call.resources[n].tensor?.dtype === "float16");
    return Promise.all(
      results.map(async (each, n) =>
        resultOf(each, asTypedArray(await downloads[n](), each.tensor.dtype, halves) as A),
      ),
    );
  }

  /** Free its scratch memory. Submit what it has encoded first. */
  destroy(): void {
    this.#runner?.workspace.destroy();
    this.#runner = undefined;
  }

  #alive(): Runner {
    if (!this.#runner) throw new Error("this kernel has been destroyed");
    return this.#runner;
  }

  #inOrder<T extends Shaped>(inputs: Inputs<T>): T[] {
    const isOne =
      arrayName(inputs) !== "Object" ||
      Array.isArray(inputs.shape) ||
      ("data" in inputs && !this.#names.includes("data"));
    const byName = (isOne ? { [this.#names[0]]: inputs } : inputs) as Record<string, T>;
    checkNames("input", byName, this.#names);
    return this.#names.map((name) => {
      if (!byName[name]) throw new TypeError(`the input ${name} is missing`);
      checkShape(byName[name].shape, `the input ${name}`);
      return byName[name];
    });
  }

  #call(inputs: Shaped[], options: CallOptions): Call {
    checkOptions(options, ["extents", "scalars"]);
    const shapes = Object.fromEntries(this.#names.map((name, n) => [name, inputs[n].shape]));
    const extents = resolveExtents(this.manifest, options.extents, shapes);
    return this.#alive().call(extents, options.scalars);
  }

  #checkedCall(inputs: Inputs<Tensor>, options: CallOptions): [Call, Tensor[]] {
    const tensors = this.#inOrder(inputs);
    const call = this.#call(tensors, options);
    for (const [n, name] of this.#names.entries()) {
      checkForm(tensors[n], `the input ${name}`);
      checkContents(tensors[n], call.resources[n] as TensorResource, `the input ${name}`);
    }
    return [call, tensors];
  }
}

function resultsOf({ resources }: Call): TensorResource[] {
  return resources.filter(({ role }) => role === "result") as TensorResource[];
}

function resultOf<Data>({ tensor: { shape, dtype } }: TensorResource, data: Data): Result<Data> {
  return { data, shape: [...shape], dtype };
}
