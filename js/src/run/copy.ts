import type { Shader } from "../bundle/manifest.js";
import { bindStep, describePipeline, type Step } from "../gpu/pipelines.js";
import { BINDING_BYTES } from "./tensors.js";
import type { Workspace } from "./workspace.js";

const WORKGROUP_SIZE = 128;
const MOST_GROUPS = 4096;

// A shader, since the caller's buffers need not have the usages that copyBufferToBuffer asks for.
const CODE = `
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> sink: array<u32>;
@group(0) @binding(2) var<uniform> stride: u32;

@compute @workgroup_size(${WORKGROUP_SIZE})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var at = id.x; at < arrayLength(&sink); at += groups.x * ${WORKGROUP_SIZE}u) {
        sink[at] = source[at * stride];
    }
}`;
const SHADER: Shader = {
  source: "copy",
  entry: "main",
  bindings: [
    { binding: 0, kind: "buffer", access: "read" },
    { binding: 1, kind: "buffer", access: "write" },
  ],
  arguments: { binding: 2, bytes: 4, fields: ["stride"] },
};

const pipelines = new WeakMap<GPUDevice, GPUComputePipeline>();

/** Fill `words` words of `sink` with every `stride`th word of `source`, a binding at a time. */
export function copySteps(
  workspace: Workspace,
  source: GPUBuffer,
  sink: GPUBuffer,
  words: number,
  stride = 1,
): Step[] {
  const { device } = workspace;
  const pipeline =
    pipelines.get(device) ?? device.createComputePipeline(describePipeline(device, SHADER, CODE));
  pipelines.set(device, pipeline);
  const most = BINDING_BYTES / 4 / stride;
  return Array.from({ length: Math.ceil(words / most) }, (_, piece) => {
    const [start, count] = [piece * most, Math.min(most, words - piece * most)];
    const dispatch = {
      shader: 0,
      groups: [Math.min(Math.ceil(count / WORKGROUP_SIZE), MOST_GROUPS), 1, 1],
      bindings: [
        { resource: 0, offset: 4 * start * stride, bytes: 4 * count * stride },
        { resource: 1, offset: 4 * start, bytes: 4 * count },
      ],
      arguments: [stride],
    };
    const block = workspace.argumentBlock(dispatch.arguments);
    return bindStep(device, pipeline, SHADER, dispatch, [source, sink], block);
  });
}
