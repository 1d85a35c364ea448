// Runs a bundle on its own test vector.

import { inputNames, Reduction } from "./bundle.js";

const RECORD_BYTES = 24;
const LITTLE_ENDIAN = true;

const READERS = {
  float16: (view, at) => fromHalf(view.getUint16(at, LITTLE_ENDIAN)),
  bfloat16: (view, at) =>
    new Float32Array(Uint32Array.of(view.getUint16(at, LITTLE_ENDIAN) << 16).buffer)[0],
  float32: (view, at) => view.getFloat32(at, LITTLE_ENDIAN),
  float64: (view, at) => view.getFloat64(at, LITTLE_ENDIAN),
  bool: (view, at) => view.getUint8(at),
  int8: (view, at) => view.getInt8(at),
  uint8: (view, at) => view.getUint8(at),
  int16: (view, at) => view.getInt16(at, LITTLE_ENDIAN),
  uint16: (view, at) => view.getUint16(at, LITTLE_ENDIAN),
  int32: (view, at) => view.getInt32(at, LITTLE_ENDIAN),
  uint32: (view, at) => view.getUint32(at, LITTLE_ENDIAN),
  int64: (view, at) => view.getBigInt64(at, LITTLE_ENDIAN),
  uint64: (view, at) => view.getBigUint64(at, LITTLE_ENDIAN),
};

/** Check each of the bundle's test vectors, and return the number of values that were checked. */
export async function checkEveryVector(device, bundle) {
  const { test, tests = [test] } = bundle.manifest;
  if (!tests.length) throw new Error("this bundle has no test vector");
  let checked = 0;
  for (const each of tests) {
    const reduction = await Reduction.create(device, bundle, { extents: each?.extents });
    checked += await checkBundle(bundle, reduction, each).finally(() => reduction.destroy());
  }
  return checked;
}

/** The number of values that were checked. Throws at the first that is wrong. */
export async function checkBundle({ manifest, open }, reduction, test = manifest.test) {
  if (!test) throw new Error("this bundle has no test vector");
  const read = async (name) => (await open(name)).arrayBuffer();
  const names = inputNames(manifest);
  const patterns = manifest.version === 1 ? [test.input] : test.inputs;
  if (patterns?.length !== names.length || test.results?.length !== reduction.results.length) {
    throw new Error("the test vector does not belong to this bundle");
  }
  const inputs = {};
  for (const [n, name] of names.entries()) {
    inputs[name] = repeated(await read(patterns[n]), reduction.descriptions[n].tensor.bytes);
  }
  let checked = 0;
  for (const [number, result] of (await reduction.run(inputs)).entries()) {
    const { dtype } = manifest.resources[names.length + number].tensor;
    const records = new DataView(await read(test.results[number]));
    if (records.byteLength % RECORD_BYTES || (result.byteLength && !records.byteLength)) {
      throw new Error(`${test.results[number]} is cut short`);
    }
    const readBound = READERS[widest(dtype)];
    for (let at = 0; at < records.byteLength; at += RECORD_BYTES, checked++) {
      const offset = Number(READERS.uint64(records, at));
      const [low, high] = [readBound(records, at + 8), readBound(records, at + 16)];
      const value = READERS[dtype](new DataView(result), offset);
      if (!(Number.isNaN(low) ? Number.isNaN(value) : low <= value && value <= high)) {
        throw new Error(`result ${number} has ${value} at byte ${offset}, not ${low} to ${high}`);
      }
    }
  }
  return checked;
}

function repeated(buffer, bytes) {
  if (!buffer.byteLength) throw new Error("the test input is empty");
  const [pattern, filled] = [new Uint8Array(buffer), new Uint8Array(bytes)];
  for (let start = 0; start < bytes; start += pattern.length) {
    filled.set(pattern.subarray(0, bytes - start), start);
  }
  return filled;
}

function widest(dtype) {
  if (dtype.includes("float")) return "float64";
  return dtype.startsWith("int") ? "int64" : "uint64";
}

function fromHalf(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}
