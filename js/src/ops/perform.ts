import type { Family } from "../../kernels/index.js";
import type { TypedArray } from "../bundle/dtypes.js";
import type { DType, TensorResource } from "../bundle/manifest.js";
import { checked } from "../gpu/device.js";
import { createBuffer, isBuffer, isTexture, startDownload, upload } from "../gpu/memory.js";
import {
  arrayName,
  asTypedArray,
  checkContents,
  checkDevice,
  checkForm,
  type Result,
  resourceOf,
  type Tensor,
} from "../run/tensors.js";
import type { Job, Spec } from "./jobs.js";
import { filledWith, importKernel, Library } from "./library.js";

/** Run the job that `plan` makes for `x`. An error's message starts with the op's name. */
export async function perform(
  op: string,
  family: Family,
  device: GPUDevice,
  x: Tensor,
  plan: (x: Spec) => Job,
): Promise<Result<GPUBuffer | TypedArray>[]> {
  const created = new Set<GPUBuffer>();
  const place = (resource: TensorResource, data?: GPUBuffer | TypedArray) => {
    if (isBuffer(data)) return data;
    const buffer = createBuffer(device, resource.bytes);
    created.add(buffer);
    if (data) upload(device, buffer, resource, data);
    return buffer;
  };
  try {
    checkDevice(device);
    checkForm(x, "x");
    const spec = { shape: [...x.shape], dtype: dtypeOf(x, "x") };
    const job = plan(spec);
    const operands = job.operands ?? [];
    const given = [{ ...spec, name: "x", tensor: x }, ...operands].map((each) => {
      if (!each.tensor) return undefined;
      const [tensor, resource] = [each.tensor as Tensor, resourceOf(each)];
      checkForm(tensor, each.name);
      checkContents({ ...tensor, dtype: dtypeOf(tensor, each.name) }, resource, each.name);
      return { data: tensor.data as GPUBuffer | TypedArray, resource };
    });
    const results = job.results.map(resourceOf);
    const staysOnDevice = isBuffer(x.data);

    // Before the first wait, so that the caller may change its arrays at once.
    const [inputs, outputs] = await checked(device, () => {
      const sources = given.map((each) => each && place(each.resource, each.data));
      const sinks = results.map((each) => {
        const { dtype, bytes } = each.tensor;
        return place(each, job.kernel ? undefined : filledWith(job.fill ?? 0, dtype, bytes));
      });
      return [sources, sinks];
    });
    const encode = await encoderOf(device, family, job, inputs, outputs);
    const downloads = await checked(device, () => {
      const encoder = device.createCommandEncoder();
      encode(encoder);
      const started = (staysOnDevice ? [] : results).map((each, n) =>
        startDownload(device, encoder, outputs[n], each),
      );
      device.queue.submit([encoder.finish()]);
      return started;
    });
    if (staysOnDevice) for (const each of outputs) created.delete(each);
    return await Promise.all(
      job.results.map(async ({ shape, dtype }, n) => {
        const data = staysOnDevice ? outputs[n] : asTypedArray(await downloads[n](), dtype, [x]);
        return { data, shape: [...shape], dtype };
      }),
    );
  } catch (cause) {
    const Kind = [TypeError, RangeError].find((each) => cause instanceof each) ?? Error;
    throw new Kind(`${op}: ${(cause as Error).message}`, { cause });
  } finally {
    for (const buffer of created) buffer.destroy();
  }
}

/** Load and compile the job's kernel, and return what encodes it. */
async function encoderOf(
  device: GPUDevice,
  family: Family,
  job: Job,
  inputs: (GPUBuffer | undefined)[],
  outputs: GPUBuffer[],
): Promise<(encoder: GPUCommandEncoder) => void> {
  if (!job.kernel) return () => {};
  const packed = await importKernel(family, job.kernel.name);
  await Library.of(device).compile(packed, job);
  return (encoder) => Library.of(device).encode(encoder, packed, job, inputs, outputs);
}

function dtypeOf({ data, dtype }: Tensor, label: string): DType {
  const name = arrayName(data);
  if (isTexture(data)) throw new TypeError(`${label} is a texture; export a bundle for its layout`);
  if (!dtype && name === "Uint16Array") {
    throw new TypeError(
      `${label} is a Uint16Array; if it holds float16 bits, add dtype: "float16"`,
    );
  }
  const found = dtype ?? (isBuffer(data) ? "float32" : name.replace("Array", "").toLowerCase());
  if (found === "float32" || found === "float16") return found;
  throw new TypeError(`${label} must be float32 or float16, not ${dtype ?? name}`);
}
