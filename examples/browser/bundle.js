// Runs an axisfold bundle, exported with `--target wgsl`, from its manifest alone.
//
//     const bundle = await loadBundle("pooling/");
//     const reduction = await Reduction.create(await requestDevice(bundle), bundle);
//     const [means] = await reduction.run(new Float32Array(2048 * 49));
//
// A bundle with several inputs takes them by name: `reduction.run({ x, where })`. One with
// dimensions takes their extents: `Reduction.create(device, bundle, { extents: { seq: 77 } })`.
//
// `npm run example-host` in js/ makes this file from js/src/example-host.ts.

const doubleWords = (value) => new Uint32Array(Float64Array.of(value).buffer);
const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "//": (a, b) => Math.floor(a / b),
  "%": (a, b) => a - b * Math.floor(a / b),
  pow: (a, b) => a ** b,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  "<=": (a, b) => Number(a <= b),
  "==": (a, b) => Number(a === b),
  bit_length: (a) => (a ? a.toString(2).length : 0),
  float32: (a) => new Uint32Array(Float32Array.of(a).buffer)[0],
  float64_low: (a) => doubleWords(a)[0],
  float64_high: (a) => doubleWords(a)[1],
};

/** `values` has the dimensions, and the terms so far. */
function evaluate(expression, values) {
  if (typeof expression === "number") return expression;
  if (typeof expression === "string") return values.get(expression);
  const [operator, ...operands] = expression;
  return OPERATORS[operator](...operands.map((each) => evaluate(each, values)));
}

/** The names of the inputs, which are the first resources. Version 1 may leave its one unnamed. */
function inputNames({ resources }) {
  return resources.filter(({ role }) => role === "input").map(({ name }) => name ?? "x");
}

function malformed(cause) {
  return new Error(`the manifest is malformed: ${cause}`);
}

/** Refuse a name that the bundle lacks: `what` is "input", "dimension" or "scalar". */
function checkNames(what, given, known) {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const verb = what === "input" ? "takes" : "has";
  const names = [...new Set(known)].join(", ") || "none";
  throw new Error(`the bundle has no ${what} ${unknown}; it ${verb} ${names}`);
}

const shapeText = (shape) => `[${shape.join(", ")}]`;
/** Each dimension's extent, from those that are given by name and from the inputs' shapes. */
function resolveExtents(manifest, given = {}, shapes = {}) {
  const { dimensions = [], conditions = [], resources } = manifest;
  const names = inputNames(manifest);
  checkNames("input", shapes, names);
  checkNames(
    "dimension",
    given,
    dimensions.map(({ name }) => name),
  );
  const found = new Map(Object.entries(given));
  const inputs = Object.entries(shapes).map(([name, shape]) => {
    const axes = resources[names.indexOf(name)].tensor.shape;
    if (shape.length !== axes.length) {
      const wanted = `but the bundle takes rank ${axes.length}`;
      throw new Error(`the input ${name} has shape ${shapeText(shape)}, ${wanted}`);
    }
    for (const [n, axis] of axes.entries()) {
      if (typeof axis === "string" && !found.has(axis)) found.set(axis, shape[n]);
    }
    return { name, shape, axes };
  });
  const extents = new Map();
  for (const { name, min, max } of dimensions) {
    const extent = found.get(name);
    if (extent === undefined) {
      throw new Error(`the dimension ${name} has no extent; give it in { extents }`);
    }
    if (!Number.isInteger(extent) || extent < min || extent > max) {
      const bounds = `a whole number from ${min} to ${max}`;
      throw new Error(`the dimension ${name} is ${extent}, but the bundle takes ${bounds}`);
    }
    extents.set(name, extent);
  }
  for (const { name, shape, axes } of inputs) {
    const wanted = axes.map((axis) => evaluate(axis, extents));
    if (wanted.some((extent, n) => extent !== shape[n])) {
      const [has, takes] = [shape, wanted].map(shapeText);
      throw new Error(`the input ${name} has shape ${has}, but the bundle takes ${takes}`);
    }
  }
  const broken = conditions.find(({ holds }) => !evaluate(holds, extents));
  if (broken) throw new Error(broken.otherwise);
  return extents;
}

/** A 16-bit float that JavaScript has no array for is held as its bits. */
const ARRAY_TYPES = {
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

function product(extents) {
  return extents.reduce((a, b) => a * b, 1);
}

function tensorBytes(shape, dtype) {
  return product(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
}

function roundUp(count, multiple) {
  return Math.ceil(count / multiple) * multiple;
}

/** Pick the variant for `extents`, and evaluate it. A bundle of one shape is its own variant. */
function launchAt(manifest, extents) {
  const values = new Map(extents);
  const variant = manifest.dimensions
    ? manifest.variants?.find(({ when }) => when.every((each) => evaluate(each, values)))
    : { terms: [], resources: [], dispatches: manifest.dispatches ?? [] };
  if (!variant) throw new Error("the bundle has no variant for these extents");
  for (const [n, term] of variant.terms.entries()) values.set(`$${n}`, evaluate(term, values));
  const whole = (expression, least) => {
    const value = evaluate(expression, values);
    if (Number.isInteger(value) && value >= least) return value;
    throw malformed(`${JSON.stringify(expression)} is ${value}, which cannot be launched`);
  };
  const size = (expression) => whole(expression, 0);
  const resources = [...manifest.resources, ...variant.resources].map((each) => ({
    ...each,
    bytes: size(each.bytes),
    size: each.size?.map(size),
    tensor: each.tensor && {
      ...each.tensor,
      shape: each.tensor.shape.map(size),
      bytes: size(each.tensor.bytes),
    },
  }));
  const dispatches = variant.dispatches
    .map((each) => ({
      shader: each.shader,
      groups: each.groups.map(size),
      bindings: each.bindings.map(({ resource, offset, bytes }) => ({
        resource,
        offset: size(offset),
        bytes: size(bytes),
      })),
      arguments: each.arguments.map((word) => whole(word, -Infinity) >>> 0),
    }))
    .filter(({ groups }) => product(groups));
  checkConsistency({ resources, dispatches }, manifest.shaders);
  return { resources, dispatches };
}

/** WebGPU would run some of these, and give a result that looks real. */
function checkConsistency({ resources, dispatches }, shaders) {
  const written = new Set();
  for (const [n, dispatch] of dispatches.entries()) {
    const shader = shaders[dispatch.shader];
    if (4 * dispatch.arguments.length !== shader.arguments.bytes) {
      throw malformed(`dispatch ${n} has arguments of another length than its shader's`);
    }
    if (dispatch.bindings.length !== shader.bindings.length) {
      throw malformed(`dispatch ${n} has another number of bindings than its shader`);
    }
    for (const [at, { resource, offset, bytes }] of dispatch.bindings.entries()) {
      const [slot, memory] = [shader.bindings[at], resources[resource]];
      if (slot.kind !== memory.kind || offset + bytes > memory.bytes) {
        throw malformed(`binding ${at} of dispatch ${n} does not fit resource ${resource}`);
      }
      if (slot.access === "write") written.add(resource);
    }
  }
  for (const [n, { role, bytes, tensor, words }] of resources.entries()) {
    const needed = tensor?.bytes ?? 4 * (words?.length ?? 0);
    if (needed > bytes) throw malformed(`resource ${n} has fewer bytes than its contents`);
    if (tensor?.layout === "buffer" && needed !== tensorBytes(tensor.shape, tensor.dtype)) {
      throw malformed(`the shape of resource ${n} does not match its bytes`);
    }
    if (role === "result" && tensor && product(tensor.shape) && !written.has(n)) {
      throw malformed(`no dispatch writes resource ${n}, which is a result`);
    }
  }
}

/** The bits of each argument field that these values of a fused function's scalars fill. */
function scalarWords(scalars, values) {
  checkNames(
    "scalar",
    values,
    scalars.map(({ name }) => name),
  );
  const fields = new Map();
  for (const { name, field, dtype } of scalars) {
    if (!Object.hasOwn(values, name)) continue;
    const [value, Typed] = [values[name], ARRAY_TYPES[dtype]];
    if (dtype.includes("float") && Typed === Uint16Array) {
      throw new Error(`this host cannot set ${name}, which is ${dtype}`);
    }
    const isBlank = value === null || String(value).trim() === ""; // which Number takes for 0
    if (isBlank || (typeof value !== "number" && Number.isNaN(Number(value)))) {
      throw new Error(`the scalar ${name} must be a number, not ${value}`);
    }
    const words = new Uint32Array(2);
    const typed = new Typed(words.buffer);
    const isWhole = Number.isInteger(Number(value));
    if (!dtype.endsWith("int64")) typed[0] = Number(value);
    else if (isWhole) typed[0] = BigInt(value);
    if (!dtype.includes("float") && !(isWhole && BigInt(typed[0]) === BigInt(value))) {
      throw new RangeError(`the scalar ${name} is ${dtype}, which cannot hold ${value}`);
    }
    if (Typed.BYTES_PER_ELEMENT < 8) fields.set(field, words[0]);
    else fields.set(`${field}_low`, words[0]).set(`${field}_high`, words[1]);
  }
  return fields;
}

/** Arithmetic on a scalar, such as `(1 - gain)`, is a scalar too. It must not keep its old value. */
function checkDependents(scalars, given) {
  const others = scalars.filter(({ name }) => !given.includes(name));
  for (const each of given) {
    const mention = new RegExp(`(?<![\\w.])${each.replace(/\W/g, "\\$&")}(?![\\w(])`);
    const stale = others.find(({ name }) => mention.test(name));
    if (stale) {
      throw new Error(`the scalar "${stale.name}" depends on ${each}, so give it a value too`);
    }
  }
}

const FORMAT = "axisfold-bundle";
const NEWEST_VERSION = 2;
/** Far more than export writes, and far less than the stack holds. */
const DEEPEST_EXPRESSION = 500;
function is(what, test) {
  return (value, path) => {
    if (!test(value)) throw malformed(`${path} must be ${what}`);
  };
}

const isCount = (value) => Number.isSafeInteger(value) && value >= 0;
const count = is("a whole number", isCount);
const text = is("a string", (value) => typeof value === "string");
const oneOf = (...words) => is(`one of ${words.join(", ")}`, (value) => words.includes(value));
const indexInto = (what, length) =>
  is(`the index of ${what}`, (value) => isCount(value) && value < length);
const kind = oneOf("buffer", "texture-2d", "texture-3d", "texture-2d-array");
const dtype = oneOf(...Object.keys(ARRAY_TYPES));
function optional(rule) {
  return (value, path) => value === undefined || value === null || rule(value, path);
}

function list(rule, length) {
  const what = length ? `a list of ${length}` : "a list";
  return (value, path) => {
    is(what, () => Array.isArray(value) && (!length || value.length === length))(value, path);
    for (const [n, each] of value.entries()) rule(each, `${path}[${n}]`);
  };
}

function record(rules) {
  return (value, path) => {
    is("an object", () => typeof value === "object" && value !== null)(value, path);
    for (const [key, rule] of Object.entries(rules)) {
      rule(value[key], path ? `${path}.${key}` : key);
    }
  };
}

function expressionOf(names) {
  const isValid = (value, depth = 0) => {
    if (!Array.isArray(value)) return typeof value === "number" || names.has(value);
    const [operator, ...operands] = value;
    return (
      depth < DEEPEST_EXPRESSION &&
      Object.hasOwn(OPERATORS, operator) &&
      OPERATORS[operator].length === operands.length &&
      operands.every((each) => isValid(each, depth + 1))
    );
  };
  return is("an expression of known operators and names", isValid);
}

function resourceOf(number, ...roles) {
  const tensor = record({ shape: list(number), dtype, bytes: number });
  return (value, path) => {
    record({ role: oneOf(...roles), kind, bytes: number, name: optional(text) })(value, path);
    const resource = value;
    if (resource.kind !== "buffer") record({ format: text, size: list(number, 3) })(value, path);
    if (["input", "result"].includes(resource.role)) record({ tensor })(value, path);
    else record({ kind: oneOf("buffer") })(value, path);
    if (resource.role === "constant") record({ words: list(count) })(value, path);
  };
}

function dispatchOf(number, shaders, resources) {
  const resource = indexInto("a resource", resources);
  return record({
    shader: indexInto("a shader", shaders),
    groups: list(number, 3),
    bindings: list(record({ resource, offset: number, bytes: number })),
    arguments: list(number),
  });
}

function variantOf({ resources, shaders }, dimensions) {
  return (value, path) => {
    const names = new Set(dimensions);
    const number = expressionOf(names);
    const term = (each, at) => {
      number(each, at);
      names.add(`$${names.size - dimensions.size}`);
    };
    const own = list(resourceOf(number, "scratch", "constant"));
    record({ when: list(number), terms: list(term), resources: own })(value, path);
    const all = resources.length + value.resources.length;
    record({ dispatches: list(dispatchOf(number, shaders.length, all)) })(value, path);
  };
}

const slot = (value, path) => {
  record({ binding: count, kind, access: oneOf("read", "write") })(value, path);
  if (value.kind !== "buffer") record({ format: text })(value, path);
};

const checkCommonKeys = record({
  requires: record({
    features: list(text),
    subgroup_sizes: optional(list(count, 2)),
    offset_alignment: count,
    limits: (value, path) => {
      record({})(value, path);
      for (const [key, each] of Object.entries(value)) count(each, `${path}.${key}`);
    },
  }),
  scalars: optional(list(record({ name: text, field: text, dtype }))),
  dimensions: optional(list(record({ name: text, min: count, max: count }))),
  shaders: list(
    record({
      source: text,
      entry: text,
      bindings: list(slot),
      arguments: record({ binding: count, bytes: count, fields: list(text) }),
    }),
  ),
});
/** Refuse a manifest that is not for this host, or lacks something that it reads. */
function checkManifest(manifest, source = "this") {
  if (manifest?.format !== FORMAT) throw new Error(`${source} is not an axisfold bundle`);
  is("a whole number from 1", (value) => isCount(value) && value !== 0)(
    manifest.version,
    "version",
  );
  if (manifest.version > NEWEST_VERSION) {
    throw new Error(`the bundle has version ${manifest.version}; update this host`);
  }
  if (manifest.target !== "wgsl") {
    throw new Error(`the bundle is for ${manifest.target}; export it with --target wgsl`);
  }
  checkCommonKeys(manifest, "");
  if (manifest.dimensions) {
    const names = new Set(manifest.dimensions.map(({ name }) => name));
    const number = expressionOf(names);
    record({
      conditions: list(record({ holds: number, otherwise: text })),
      resources: list(resourceOf(number, "input", "result")),
      variants: list(variantOf(manifest, names)),
    })(manifest, "");
  } else {
    const resource = resourceOf(count, "input", "result", "scratch", "constant");
    list(resource)(manifest.resources, "resources");
    const dispatch = dispatchOf(count, manifest.shaders.length, manifest.resources.length);
    list(dispatch)(manifest.dispatches, "dispatches");
  }
  const roles = manifest.resources.map(({ role }) => `${role} `).join("");
  if (!/^(input )+(result )+(scratch |constant )*$/.test(roles)) {
    throw malformed("resources must list the inputs, then the results, then any others");
  }
}

const WEBGPU_FEATURES = new Map([
  ["subgroup-arithmetic", "subgroups"],
  ["subgroup-shuffle", "subgroups"],
]);

const SHADER_LIMITS = [
  ["workgroup_size", "maxComputeInvocationsPerWorkgroup"],
  ["workgroup_size", "maxComputeWorkgroupSizeX"],
  ["shared_bytes", "maxComputeWorkgroupStorageSize"],
  ["storage_buffers", "maxStorageBuffersPerShaderStage"],
];
/** What a bundle needs of these depends on its extents, so small ones run on a small device. */
const SIZE_LIMITS = [
  ["groups_per_dimension", "maxComputeWorkgroupsPerDimension"],
  ["binding_bytes", "maxStorageBufferBindingSize"],
  ["buffer_bytes", "maxBufferSize"],
  ["texture_2d", "maxTextureDimension2D"],
  ["texture_3d", "maxTextureDimension3D"],
  ["texture_layers", "maxTextureArrayLayers"],
];
/** A device with the features and limits that the bundle requires. */
async function requestDevice({ manifest }) {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser has no WebGPU");
  checkRequirements(manifest, adapter);
  const requiredLimits = {
    minStorageBufferOffsetAlignment: adapter.limits.minStorageBufferOffsetAlignment,
  };
  for (const [ours, name] of [...SHADER_LIMITS, ...SIZE_LIMITS]) {
    requiredLimits[name] = Math.min(manifest.requires.limits[ours] ?? 0, adapter.limits[name] ?? 0);
  }
  return adapter.requestDevice({ requiredFeatures: featuresOf(manifest), requiredLimits });
}

/** Refuse a device, or an adapter, that cannot run the bundle at any extents. */
function checkRequirements(manifest, gpu) {
  const { subgroup_sizes, offset_alignment, limits } = manifest.requires;
  for (const name of featuresOf(manifest)) {
    if (!gpu.features.has(name)) throw new Error(`${nameOf(gpu)} lacks the feature ${name}`);
  }
  if (subgroup_sizes) {
    const [least, most] = subgroup_sizes;
    const info = "info" in gpu ? gpu.info : gpu.adapterInfo;
    if ((info.subgroupMinSize ?? least) < least || (info.subgroupMaxSize ?? most) > most) {
      throw new Error(`the bundle needs subgroups of ${least} to ${most}; export it for a profile`);
    }
  }
  if (offset_alignment % gpu.limits.minStorageBufferOffsetAlignment) {
    throw new Error(`${nameOf(gpu)} cannot bind at the bundle's offsets; export it for a profile`);
  }
  for (const [ours, name] of [...SHADER_LIMITS, ...(manifest.dimensions ? [] : SIZE_LIMITS)]) {
    checkLimit(gpu, name, limits[ours]);
  }
}

/** Refuse a launch that is too large for the device. */
function checkSizes({ resources, dispatches }, device) {
  for (const { groups, bindings } of dispatches) {
    checkLimit(device, "maxComputeWorkgroupsPerDimension", ...groups);
    checkLimit(device, "maxStorageBufferBindingSize", ...bindings.map(({ bytes }) => bytes));
  }
  for (const { kind, bytes, size = [] } of resources) {
    if (kind === "buffer") {
      checkLimit(device, "maxBufferSize", bytes);
    } else if (kind === "texture-3d") {
      checkLimit(device, "maxTextureDimension3D", ...size);
    } else {
      checkLimit(device, "maxTextureDimension2D", size[0], size[1]);
      checkLimit(device, "maxTextureArrayLayers", size[2]);
    }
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

function featuresOf({ requires }) {
  return requires.features.map((name) => WEBGPU_FEATURES.get(name) ?? name);
}

function checkLimit(gpu, name, ...needs) {
  const [needed, limit] = [Math.max(...needs), gpu.limits[name] ?? 0];
  if (needed > limit) {
    throw new Error(`the bundle needs ${name} ${needed}, but ${nameOf(gpu)} has ${limit}`);
  }
}

function nameOf(gpu) {
  return "queue" in gpu ? "this device" : "this GPU";
}

// WebGPU's own names for these are globals, which Node lacks.
const BUFFER = { MAP_READ: 1, COPY_SRC: 4, COPY_DST: 8, UNIFORM: 64, STORAGE: 128 };
const TEXTURE = { COPY_SRC: 1, COPY_DST: 2, TEXTURE_BINDING: 4, STORAGE_BINDING: 8 };
const COMPUTE_STAGE = 4;
const MAP_READ_MODE = 1;

const ROW_ALIGNMENT = 256;
const isBuffer = (data) => "mapAsync" in Object(data);
const isTexture = (data) => "createView" in Object(data);
function createBuffer(device, size) {
  return device.createBuffer({ size, usage: BUFFER.STORAGE | BUFFER.COPY_SRC | BUFFER.COPY_DST });
}

/** A constant is filled too. */
function createMemory(device, resource) {
  const { kind, bytes, words, format, size } = resource;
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
function checkBuffer(buffer, bytes, label) {
  if (!isBuffer(buffer)) throw new Error(`${label} must be a GPUBuffer`);
  if (buffer.size < bytes) {
    throw new Error(
      `${label} is too small: its buffer has ${buffer.size} bytes, and needs ${bytes}`,
    );
  }
  if (!(buffer.usage & BUFFER.STORAGE)) throw new Error(`${label} needs the usage STORAGE`);
}

/** Refuse a texture of the caller's that cannot stand for the resource. */
function checkTexture(texture, resource, label, { mayBeLarger = false } = {}) {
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

function checkLength(data, bytes, label) {
  if (data.byteLength !== bytes) {
    throw new Error(`${label} has ${data.byteLength} bytes, but the bundle takes ${bytes}`);
  }
}

function upload(device, memory, { bytes, size = [] }, data) {
  const source = ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
  const padded = (start, length) => {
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
function startDownload(device, encoder, memory, { bytes, size = [], tensor }) {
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

function dimensionOf({ kind }) {
  return kind === "texture-3d" ? "3d" : "2d";
}

const SAMPLE_TYPES = {
  float: "unfilterable-float",
  sint: "sint",
  uint: "uint",
};

function describePipeline(device, shader, code) {
  const entries = [
    ...shader.bindings.map((each) => ({ binding: each.binding, ...bindingType(each) })),
    { binding: shader.arguments.binding, buffer: { type: "uniform" } },
  ].map((entry) => ({ ...entry, visibility: COMPUTE_STAGE }));
  // An automatic layout would leave out an unused binding, and ask for filterable floats.
  const bindGroupLayouts = [device.createBindGroupLayout({ entries })];
  const module = device.createShaderModule({ code, label: shader.source });
  return {
    layout: device.createPipelineLayout({ bindGroupLayouts }),
    compute: { module, entryPoint: shader.entry },
  };
}

/** `memories` has one for each resource, and `block` holds the dispatch's arguments. */
function bindStep(device, pipeline, shader, dispatch, memories, block) {
  const entries = shader.bindings.map(({ binding, kind }, n) => {
    const { resource, offset, bytes } = dispatch.bindings[n];
    const memory = memories[resource];
    if (isBuffer(memory)) return { binding, resource: { buffer: memory, offset, size: bytes } };
    return { binding, resource: memory.createView({ dimension: viewDimensionOf(kind) }) };
  });
  entries.push({ binding: shader.arguments.binding, resource: block });
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  return { pipeline, group, groups: dispatch.groups };
}

function encodeSteps(encoder, steps) {
  const pass = encoder.beginComputePass();
  for (const { pipeline, group, groups } of steps) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(groups[0], groups[1], groups[2]);
  }
  pass.end();
}

function bindingType({ kind, access, format }) {
  if (kind === "buffer" || !format) {
    return { buffer: { type: access === "read" ? "read-only-storage" : "storage" } };
  }
  const viewDimension = viewDimensionOf(kind);
  if (access === "write") return { storageTexture: { format, viewDimension } };
  return { texture: { sampleType: SAMPLE_TYPES[format.replace(/^rgba\d+/, "")], viewDimension } };
}

function viewDimensionOf(kind) {
  return kind.replace("texture-", "");
}

/** The manifest in the folder at `url`, and a function that fetches the folder's other files. */
async function loadBundle(url) {
  if (url === undefined || url === null) {
    throw new TypeError(`a bundle needs the URL of its folder, not ${url}`);
  }
  const folder = new URL(url, globalThis.location?.href);
  folder.pathname = folder.pathname.replace(/(\/manifest\.json|\/)?$/, "/");
  async function open(name) {
    const address = new URL(name, folder);
    address.search = folder.search;
    const response = await fetch(address).catch((cause) => {
      throw new Error(`cannot fetch ${address}: ${cause.message}`, { cause });
    });
    if (!response.ok) throw new Error(`cannot fetch ${address}: status ${response.status}`);
    return response;
  }
  const manifest = await (await open("manifest.json")).json().catch((cause) => {
    throw new Error(`${folder.pathname}manifest.json is not JSON: ${cause.message}`, { cause });
  });
  checkManifest(manifest, folder.href);
  return { manifest, open };
}

/** A bundle at one set of extents, with its memory. */
class Reduction {
  /**
   * Compile the bundle. `inputs` has, by name, buffers or textures of yours to read in place of
   * new ones. `input` is short for `inputs: { x }`. A bundle with dimensions needs their
   * `extents`, or the inputs' `shapes`, by name. Any `shapes` are checked.
   */
  static async create(device, { manifest, open }, { input, inputs, ...sizes } = {}) {
    checkManifest(manifest);
    const texts = await Promise.all(
      manifest.shaders.map(async (shader) => (await open(shader.source)).text()),
    );
    return checked(device, () => new Reduction(device, manifest, texts, input, inputs, sizes));
  }

  /** The manifest's resources, with their sizes and shapes at these extents. */
  descriptions;
  /** The GPUBuffer or GPUTexture for each of them. */
  resources;
  /** Those of the results, in order. */
  results;
  #device;
  #manifest;
  #names;
  #filled;
  #changed = {};
  #steps;
  #argumentBlocks = [];
  #owned = [];
  constructor(device, manifest, texts, input, inputs, { extents, shapes } = {}) {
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
    const pipelines = [];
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
  setScalars(values) {
    for (const [field, word] of scalarWords(this.#manifest.scalars ?? [], values)) {
      for (const { buffer, fields } of this.#argumentBlocks) {
        const at = fields.indexOf(field);
        if (at >= 0) this.#device.queue.writeBuffer(buffer, 4 * at, Uint32Array.of(word));
      }
    }
    this.#changed = { ...this.#changed, ...values };
  }

  /** Add the reduction to a command encoder of yours. */
  encode(encoder) {
    checkDependents(this.#manifest.scalars ?? [], Object.keys(this.#changed));
    encodeSteps(encoder, this.#steps);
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
      const started = this.descriptions.flatMap((each, n) =>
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
    checkNames("input", byName, this.#names);
    const indexed = new Map();
    for (const [name, value] of Object.entries(byName)) {
      if (value) indexed.set(this.#names.indexOf(name), value);
    }
    return indexed;
  }

  #upload(byName) {
    for (const [n, data] of this.#byIndex(byName)) {
      const resource = this.descriptions[n];
      checkLength(data, resource.tensor.bytes, this.#label(n));
      upload(this.#device, this.resources[n], resource, data);
      this.#filled.add(n);
    }
    // A forgotten mask would be all zeros, and give a result that looks real.
    const absent = this.#names.find((_, n) => !this.#filled.has(n));
    if (absent) throw new Error(`the input ${absent} has no values; pass { ${absent} } to run`);
  }

  #label(n) {
    return this.#names.length > 1 ? `the input ${this.#names[n]}` : "the input";
  }

  #own(resource) {
    this.#owned.push(resource);
    return resource;
  }
}

export { inputNames, loadBundle, Reduction, requestDevice };
