import { ARRAY_TYPES, type NumberArray, roundUp, type TypedArray } from "./bundle/dtypes.js";
import { checked } from "./gpu/device.js";
import { isBuffer, startDownload } from "./gpu/memory.js";
import {
  checkContents,
  checkDevice,
  checkForm,
  type Result,
  resourceOf,
  type Tensor,
} from "./run/tensors.js";

/** The tensor in a typed array. Its buffer needs the usage COPY_SRC. */
export async function download<A extends TypedArray = NumberArray>(
  device: GPUDevice,
  tensor: Tensor<GPUBuffer>,
): Promise<Result<A>> {
  checkDevice(device);
  checkForm(tensor, "the tensor");
  const { data, shape, dtype = "float32" } = tensor;
  if (!isBuffer(data)) throw new TypeError("the data of the tensor must be a GPUBuffer");
  if (!Object.hasOwn(ARRAY_TYPES, dtype)) throw new TypeError(`there is no dtype ${dtype}`);
  const resource = resourceOf({ shape, dtype });
  checkContents(tensor, resource, "the tensor");
  const finish = await checked(device, () => {
    const encoder = device.createCommandEncoder();
    const unpadded = { ...resource, bytes: roundUp(resource.tensor.bytes, 4) };
    const started = startDownload(device, encoder, data, unpadded);
    device.queue.submit([encoder.finish()]);
    return started;
  });
  return { data: new ARRAY_TYPES[dtype](await finish()) as A, shape: [...shape], dtype };
}
