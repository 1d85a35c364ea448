// What project.py's scripts run in.

import * as af from "axisfold";

const ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  float16: Float16Array,
  float32: Float32Array,
};

const errors = [];
const opening = navigator.gpu.requestAdapter().then(async (adapter) => {
  const device = await adapter.requestDevice();
  device.onuncapturederror = ({ error }) => errors.push(error.message);
  return device;
});

/** `value`, with `change` applied to the objects in it that `isLeaf` picks. */
async function mapped(value, isLeaf, change) {
  if (typeof value !== "object" || value === null) return value;
  if (isLeaf(value)) return change(value);
  const values = await Promise.all(
    Object.values(value).map((each) => mapped(each, isLeaf, change)),
  );
  if (Array.isArray(value)) return values;
  return Object.fromEntries(Object.keys(value).map((key, n) => [key, values[n]]));
}

globalThis.inPage = async (given, script) => {
  const device = await opening;
  const lent = {
    af,
    device,
    /** The tensor in a buffer with no padding, and no usage but STORAGE unless one is given. */
    onDevice({ data, ...rest }, usage = GPUBufferUsage.STORAGE) {
      const size = Math.ceil(data.byteLength / 4) * 4;
      const buffer = device.createBuffer({ size, usage, mappedAtCreation: true });
      new data.constructor(buffer.getMappedRange()).set(data);
      buffer.unmap();
      return { data: buffer, ...rest };
    },
    async refusal(action) {
      try {
        await action();
      } catch (error) {
        return error.message;
      }
      return "accepted";
    },
    /** The names of the device's `create` methods that `action` calls. */
    creations(action) {
      const names = Object.keys(GPUDevice.prototype).filter((name) => name.startsWith("create"));
      const called = [];
      for (const name of names) {
        device[name] = (...all) =>
          called.push(name) && GPUDevice.prototype[name].apply(device, all);
      }
      action();
      for (const name of names) delete device[name];
      return called;
    },
  };
  const fetched = async ({ url, shape, dtype }) => {
    const data = new ARRAYS[dtype](await (await fetch(url)).arrayBuffer());
    return { data, shape, dtype };
  };
  const encoded = async (tensor) => {
    const { data, shape, dtype } =
      tensor.data instanceof GPUBuffer ? await af.download(device, tensor) : tensor;
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return { base64: bytes.toBase64(), shape, dtype };
  };
  const outcome = await script(lent, await mapped(given, (each) => "url" in each, fetched));
  const result = await mapped(outcome, (each) => "data" in each, encoded);
  await device.queue.onSubmittedWorkDone();
  if (errors.length) throw new Error(errors.splice(0).join("\n"));
  return result;
};
