import type { Launch } from "../bundle/launch.js";
import type { Manifest } from "../bundle/manifest.js";

type Limit = Exclude<keyof GPUSupportedLimits, "__brand">;

const WEBGPU_FEATURES = new Map([
  ["subgroup-arithmetic", "subgroups"],
  ["subgroup-shuffle", "subgroups"],
]);
const SHADER_LIMITS: [string, Limit][] = [
  ["workgroup_size", "maxComputeInvocationsPerWorkgroup"],
  ["workgroup_size", "maxComputeWorkgroupSizeX"],
  ["shared_bytes", "maxComputeWorkgroupStorageSize"],
  ["storage_buffers", "maxStorageBuffersPerShaderStage"],
];
/** What a bundle needs of these depends on its extents, so small ones run on a small device. */
const SIZE_LIMITS: [string, Limit][] = [
  ["groups_per_dimension", "maxComputeWorkgroupsPerDimension"],
  ["binding_bytes", "maxStorageBufferBindingSize"],
  ["buffer_bytes", "maxBufferSize"],
  ["texture_2d", "maxTextureDimension2D"],
  ["texture_3d", "maxTextureDimension3D"],
  ["texture_layers", "maxTextureArrayLayers"],
];

/** A device with the features and limits that the bundle requires. */
export async function requestDevice({ manifest }: { manifest: Manifest }): Promise<GPUDevice> {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser has no WebGPU");
  checkRequirements(manifest, adapter);
  const requiredLimits: Record<string, number> = {
    minStorageBufferOffsetAlignment: adapter.limits.minStorageBufferOffsetAlignment,
  };
  for (const [ours, name] of [...SHADER_LIMITS, ...SIZE_LIMITS]) {
    requiredLimits[name] = Math.min(manifest.requires.limits[ours] ?? 0, adapter.limits[name] ?? 0);
  }
  return adapter.requestDevice({ requiredFeatures: featuresOf(manifest), requiredLimits });
}

/** Refuse a device, or an adapter, that cannot run the bundle at any extents. */
export function checkRequirements(manifest: Manifest, gpu: GPUAdapter | GPUDevice): void {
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
export function checkSizes({ resources, dispatches }: Launch, device: GPUDevice): void {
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
export async function checked<T>(device: GPUDevice, action: () => T): Promise<T> {
  const scopes: GPUErrorFilter[] = ["validation", "out-of-memory"];
  let outcome: T;
  let errors: (GPUError | null)[];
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

function featuresOf({ requires }: Manifest): GPUFeatureName[] {
  return requires.features.map((name) => (WEBGPU_FEATURES.get(name) ?? name) as GPUFeatureName);
}

function checkLimit(gpu: GPUAdapter | GPUDevice, name: Limit, ...needs: number[]): void {
  const [needed, limit] = [Math.max(...needs), gpu.limits[name] ?? 0];
  if (needed > limit) {
    throw new Error(`the bundle needs ${name} ${needed}, but ${nameOf(gpu)} has ${limit}`);
  }
}

function nameOf(gpu: GPUAdapter | GPUDevice): string {
  return "queue" in gpu ? "this device" : "this GPU";
}
