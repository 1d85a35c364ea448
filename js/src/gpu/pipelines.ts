import type { Dispatch, Kind, Shader } from "../bundle/manifest.js";
import { COMPUTE_STAGE } from "./flags.js";
import { isBuffer, type Memory } from "./memory.js";

const SAMPLE_TYPES: Record<string, GPUTextureSampleType> = {
  float: "unfilterable-float",
  sint: "sint",
  uint: "uint",
};

/** A dispatch that is ready to encode. */
export interface Step {
  pipeline: GPUComputePipeline;
  group: GPUBindGroup;
  groups: number[];
}

export function describePipeline(
  device: GPUDevice,
  shader: Shader,
  code: string,
): GPUComputePipelineDescriptor {
  const entries = [
    ...shader.bindings.map((each) => ({ binding: each.binding, ...bindingType(each) })),
    { binding: shader.arguments.binding, buffer: { type: "uniform" as const } },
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
export function bindStep(
  device: GPUDevice,
  pipeline: GPUComputePipeline,
  shader: Shader,
  dispatch: Dispatch,
  memories: readonly Memory[],
  block: GPUBufferBinding,
): Step {
  const entries: GPUBindGroupEntry[] = shader.bindings.map(({ binding, kind }, n) => {
    const { resource, offset, bytes } = dispatch.bindings[n];
    const memory = memories[resource];
    if (isBuffer(memory)) return { binding, resource: { buffer: memory, offset, size: bytes } };
    return { binding, resource: memory.createView({ dimension: viewDimensionOf(kind) }) };
  });
  entries.push({ binding: shader.arguments.binding, resource: block });
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  return { pipeline, group, groups: dispatch.groups };
}

export function encodeSteps(encoder: GPUCommandEncoder, steps: readonly Step[]): void {
  const pass = encoder.beginComputePass();
  for (const { pipeline, group, groups } of steps) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(groups[0], groups[1], groups[2]);
  }
  pass.end();
}

function bindingType({ kind, access, format }: Shader["bindings"][number]) {
  if (kind === "buffer" || !format) {
    return { buffer: { type: access === "read" ? "read-only-storage" : "storage" } } as const;
  }
  const viewDimension = viewDimensionOf(kind);
  if (access === "write") return { storageTexture: { format, viewDimension } };
  return { texture: { sampleType: SAMPLE_TYPES[format.replace(/^rgba\d+/, "")], viewDimension } };
}

function viewDimensionOf(kind: Kind): GPUTextureViewDimension {
  return kind.replace("texture-", "") as GPUTextureViewDimension;
}
