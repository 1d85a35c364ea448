// Runs an axisfold bundle, exported with `--target wgsl`, from its manifest alone.
//
//     const bundle = await loadBundle("pooling/");
//     const reduction = await Reduction.create(await requestDevice(bundle), bundle);
//     const [means] = await reduction.run(new Float32Array(2048 * 49));
//
// A bundle with several inputs takes them by name: `reduction.run({ x, where })`.

const FORMAT = "axisfold-bundle";
const NEWEST_VERSION = 2;
const ROW_ALIGNMENT = 256;

const WEBGPU_LIMITS = {
  workgroup_size: ["maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupSizeX"],
  shared_bytes: ["maxComputeWorkgroupStorageSize"],
  groups_per_dimension: ["maxComputeWorkgroupsPerDimension"],
  storage_buffers: ["maxStorageBuffersPerShaderStage"],
  binding_bytes: ["maxStorageBufferBindingSize"],
  buffer_bytes: ["maxBufferSize"],
  texture_2d: ["maxTextureDimension2D"],
  texture_3d: ["maxTextureDimension3D"],
  texture_layers: ["maxTextureArrayLayers"],
};
const WEBGPU_FEATURES = { "subgroup-arithmetic": "subgroups", "subgroup-shuffle": "subgroups" };
const VIEW_DIMENSIONS = { "texture-2d": "2d", "texture-3d": "3d", "texture-2d-array": "2d-array" };
const SCALAR_ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array,
  float32: Float32Array,
};
const SAMPLE_TYPES = { float: "unfilterable-float", sint: "sint", uint: "uint" };

/** The manifest in the folder at `url`, and a function that fetches the folder's other files. */
export async function loadBundle(url) {
  const folder = new URL(String(url).replace(/\/?$/, "/"), location.href);
  async function open(name) {
    const response = await fetch(new URL(name, folder));
    if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
    return response;
  }
  const manifest = await (await open("manifest.json")).json();
  if (manifest.format !== FORMAT) throw new Error(`${folder} is not an axisfold bundle`);
  if (manifest.version > NEWEST_VERSION) {
    throw new Error(`the bundle has version ${manifest.version}; update this host`);
  }
  if (manifest.target !== "wgsl") {
    throw new Error(`the bundle is for ${manifest.target}; export it with --target wgsl`);
  }
  return { manifest, open };
}

/** A device with the features and limits that the bundle requires. */
export async function requestDevice({ manifest: { requires } }) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser has no WebGPU");
  const requiredFeatures = requires.features.map((name) => WEBGPU_FEATURES[name] ?? name);
  for (const name of requiredFeatures) {
    if (!adapter.features.has(name)) throw new Error(`this GPU lacks the feature ${name}`);
  }
  if (requires.subgroup_sizes) {
    const [least, most] = requires.subgroup_sizes;
    if (adapter.info.subgroupMinSize < least || adapter.info.subgroupMaxSize > most) {
      throw new Error(`the bundle needs subgroups of ${least} to ${most}; export it for a profile`);
    }
  }
  const requiredLimits = {
    minStorageBufferOffsetAlignment: adapter.limits.minStorageBufferOffsetAlignment,
  };
  if (requires.offset_alignment % requiredLimits.minStorageBufferOffsetAlignment) {
    throw new Error("this GPU cannot bind at the bundle's offsets; export it for a profile");
  }
  for (const [ours, names] of Object.entries(WEBGPU_LIMITS)) {
    for (const name of names) {
      requiredLimits[name] = requires.limits[ours];
      if (requiredLimits[name] > adapter.limits[name]) {
        throw new Error(`the bundle needs ${name} ${requiredLimits[name]}, which this GPU lacks`);
      }
    }
  }
  return adapter.requestDevice({ requiredFeatures, requiredLimits });
}

/** The names of the inputs, which are the first resources. Version 1 may leave its one unnamed. */
export function inputNames({ resources }) {
  return resources.filter(({ role }) => role === "input").map(({ name }) => name ?? "x");
}

export class Reduction {
  /**
   * Compile the bundle. `inputs` has, by name, buffers or textures of yours to read in place of
   * new ones. `input` is short for `inputs: { x }`.
   */
  static async create(device, { manifest, open }, { input, inputs } = {}) {
    const texts = await Promise.all(
      manifest.shaders.map(async (shader) => (await open(shader.source)).text()),
    );
    return checked(device, () => new Reduction(device, manifest, texts, input, inputs));
  }

  #device;
  #descriptions;
  #launches;
  #names;
  #filled;
  #scalars;
  #argumentBlocks = [];
  #owned = [];

  constructor(device, manifest, texts, input, inputs) {
    this.#device = device;
    this.#descriptions = manifest.resources;
    this.#names = inputNames(manifest);
    this.#scalars = manifest.scalars ?? [];
    const theirs = this.#byIndex({ ...(input && { x: input }), ...inputs });
    this.#filled = new Set(theirs.keys());
    /** The GPUBuffer or GPUTexture for each of the manifest's resources. */
    this.resources = manifest.resources.map(
      (each, n) => theirs.get(n) ?? this.#own(createResource(device, each)),
    );
    manifest.resources.forEach(({ words }, n) => {
      if (words) device.queue.writeBuffer(this.resources[n], 0, Uint32Array.from(words));
    });
    /** Those of the results, in order. */
    this.results = this.resources.filter((_, n) => manifest.resources[n].role === "result");
    const pipelines = manifest.shaders.map((each, n) => createPipeline(device, each, texts[n]));
    this.#launches = manifest.dispatches.map((dispatch) => {
      const pipeline = pipelines[dispatch.shader];
      const entries = this.#entries(manifest.shaders[dispatch.shader], dispatch);
      const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
      return { pipeline, group, groups: dispatch.groups };
    });
  }

  /** Give new values, by name, to a fused function's run-time scalars. */
  setScalars(values) {
    for (const [name, value] of Object.entries(values)) {
      const scalars = this.#scalars.filter((each) => each.name === name);
      if (!scalars.length) {
        const known = [...new Set(this.#scalars.map((each) => each.name))].join(", ") || "none";
        throw new Error(`the bundle has no scalar ${name}; it has ${known}`);
      }
      for (const [field, word] of scalars.flatMap((each) => scalarWords(each, value))) {
        for (const { buffer, fields } of this.#argumentBlocks) {
          const at = fields.indexOf(field);
          if (at >= 0) this.#device.queue.writeBuffer(buffer, 4 * at, Uint32Array.of(word));
        }
      }
    }
  }

  /** Add the reduction to a command encoder of yours. */
  encode(encoder) {
    const pass = encoder.beginComputePass();
    for (const { pipeline, group, groups } of this.#launches) {
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(...groups);
    }
    pass.end();
  }

  /**
   * Upload `data`, if it is given; reduce; and return each result's ArrayBuffer. `data` is a typed
   * array for x, or an object of them by name. An input that it leaves out keeps its values.
   */
  async run(data) {
    const device = this.#device;
    const downloads = await checked(device, () => {
      if (data) this.#upload("byteLength" in data ? { x: data } : data);
      const encoder = device.createCommandEncoder();
      this.encode(encoder);
      const started = this.#descriptions.flatMap((each, n) =>
        each.role === "result" ? [startDownload(device, encoder, this.resources[n], each)] : [],
      );
      device.queue.submit([encoder.finish()]);
      return started;
    });
    return Promise.all(downloads.map((finish) => finish()));
  }

  destroy() {
    for (const resource of this.#owned) resource.destroy();
  }

  #byIndex(byName) {
    const indexed = new Map();
    for (const [name, value] of Object.entries(byName)) {
      if (!this.#names.includes(name)) {
        throw new Error(`the bundle has no input ${name}; it takes ${this.#names.join(", ")}`);
      }
      if (value) indexed.set(this.#names.indexOf(name), value);
    }
    return indexed;
  }

  #upload(byName) {
    for (const [n, data] of this.#byIndex(byName)) {
      const label = this.#names.length > 1 ? `the input ${this.#names[n]}` : "the input";
      upload(this.#device, this.resources[n], this.#descriptions[n], data, label);
      this.#filled.add(n);
    }
    // A forgotten mask would be all zeros, and give a result that looks real.
    const absent = this.#names.find((_, n) => !this.#filled.has(n));
    if (absent) throw new Error(`the input ${absent} has no values; pass { ${absent} } to run`);
  }

  #own(resource) {
    this.#owned.push(resource);
    return resource;
  }

  #entries(shader, dispatch) {
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    const buffer = this.#own(this.#device.createBuffer({ size: shader.arguments.bytes, usage }));
    this.#device.queue.writeBuffer(buffer, 0, Uint32Array.from(dispatch.arguments));
    this.#argumentBlocks.push({ buffer, fields: shader.arguments.fields });
    const entries = shader.bindings.map(({ binding, kind }, n) => {
      const { resource, offset, bytes } = dispatch.bindings[n];
      const memory = this.resources[resource];
      if (kind === "buffer") return { binding, resource: { buffer: memory, offset, size: bytes } };
      return { binding, resource: memory.createView({ dimension: VIEW_DIMENSIONS[kind] }) };
    });
    return [...entries, { binding: shader.arguments.binding, resource: { buffer } }];
  }
}

/** WebGPU reports errors later, and only to those who ask. */
async function checked(device, action) {
  const scopes = ["validation", "out-of-memory"];
  let outcome;
  let errors;
  for (const scope of scopes) device.pushErrorScope(scope);
  try {
    outcome = action();
  } finally {
    errors = await Promise.all(scopes.map(() => device.popErrorScope()));
  }
  const error = errors.find(Boolean);
  if (error) throw new Error(error.message);
  return outcome;
}

/** Pairs of an argument's field and its bits. */
function scalarWords({ name, field, dtype }, value) {
  const Typed = SCALAR_ARRAYS[dtype];
  if (!Typed) throw new Error(`this host cannot set ${name}, which is ${dtype}`);
  const words = new Uint32Array(2);
  const isWide = Typed.BYTES_PER_ELEMENT === 8;
  new Typed(words.buffer)[0] = isWide ? BigInt(value) : value;
  if (!isWide) return [[field, words[0]]];
  return [`${field}_low`, `${field}_high`].map((each, n) => [each, words[n]]);
}

function createResource(device, { kind, bytes, format, size }) {
  if (kind === "buffer") {
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    return device.createBuffer({ size: bytes, usage: STORAGE | COPY_SRC | COPY_DST });
  }
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
  const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC | COPY_DST;
  const dimension = kind === "texture-3d" ? "3d" : "2d";
  return device.createTexture({ size, format, usage, dimension });
}

function createPipeline(device, shader, code) {
  const entries = [
    ...shader.bindings.map((each) => ({ binding: each.binding, ...bindingType(each) })),
    { binding: shader.arguments.binding, buffer: { type: "uniform" } },
  ].map((entry) => ({ ...entry, visibility: GPUShaderStage.COMPUTE }));
  // An automatic layout would leave out an unused binding, and ask for filterable floats.
  const bindGroupLayouts = [device.createBindGroupLayout({ entries })];
  return device.createComputePipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts }),
    compute: { module: device.createShaderModule({ code }), entryPoint: shader.entry },
  });
}

function bindingType({ kind, access, format }) {
  if (kind === "buffer") {
    return { buffer: { type: access === "read" ? "read-only-storage" : "storage" } };
  }
  const viewDimension = VIEW_DIMENSIONS[kind];
  if (access === "write") return { storageTexture: { format, viewDimension } };
  return { texture: { sampleType: SAMPLE_TYPES[format.replace(/^rgba\d+/, "")], viewDimension } };
}

function upload(device, resource, { kind, bytes, size, tensor }, data, label) {
  if (data.byteLength !== tensor.bytes) {
    throw new Error(`${label} has ${data.byteLength} bytes, but the bundle takes ${tensor.bytes}`);
  }
  let padded = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (padded.length < bytes) {
    const exact = padded;
    padded = new Uint8Array(bytes);
    padded.set(exact);
  }
  if (kind === "buffer") {
    device.queue.writeBuffer(resource, 0, padded);
  } else {
    const layout = { bytesPerRow: bytes / (size[1] * size[2]), rowsPerImage: size[1] };
    device.queue.writeTexture({ texture: resource }, padded, layout, size);
  }
}

/** Encode a copy, and return the function that collects it once that has been submitted. */
function startDownload(device, encoder, resource, { kind, bytes, size, tensor }) {
  const rows = kind === "buffer" ? 1 : size[1] * size[2];
  const rowBytes = bytes / rows;
  const pitch = Math.ceil(rowBytes / ROW_ALIGNMENT) * ROW_ALIGNMENT;
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: rows * pitch, usage });
  if (kind === "buffer") {
    encoder.copyBufferToBuffer(resource, 0, buffer, 0, bytes);
  } else {
    const destination = { buffer, bytesPerRow: pitch, rowsPerImage: size[1] };
    encoder.copyTextureToBuffer({ texture: resource }, destination, size);
  }
  return async () => {
    await buffer.mapAsync(GPUMapMode.READ);
    const mapped = buffer.getMappedRange();
    const tight = new Uint8Array(bytes);
    for (let row = 0; row < rows; row++) {
      tight.set(new Uint8Array(mapped, row * pitch, rowBytes), row * rowBytes);
    }
    buffer.destroy();
    return tight.buffer.slice(0, tensor.bytes);
  };
}
