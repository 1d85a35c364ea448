import { product, tensorBytes } from "./dtypes.js";
import { evaluate } from "./expressions.js";
import {
  type Dispatch,
  type Expression,
  type Manifest,
  malformed,
  type Resource,
  type Shader,
} from "./manifest.js";

/** What a bundle allocates and dispatches at some extents. */
export interface Launch {
  resources: Resource[];
  dispatches: Dispatch[];
}

/** Pick the variant for `extents`, and evaluate it. A bundle of one shape is its own variant. */
export function launchAt(manifest: Manifest, extents: ReadonlyMap<string, number>): Launch {
  const values = new Map(extents);
  const variant = manifest.dimensions
    ? manifest.variants?.find(({ when }) => when.every((each) => evaluate(each, values)))
    : { terms: [], resources: [], dispatches: manifest.dispatches ?? [] };
  if (!variant) throw new Error("the bundle has no variant for these extents");
  for (const [n, term] of variant.terms.entries()) values.set(`$${n}`, evaluate(term, values));

  const whole = (expression: Expression, least: number) => {
    const value = evaluate(expression, values);
    if (Number.isInteger(value) && value >= least) return value;
    throw malformed(`${JSON.stringify(expression)} is ${value}, which cannot be launched`);
  };
  const size = (expression: Expression) => whole(expression, 0);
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
function checkConsistency({ resources, dispatches }: Launch, shaders: Shader[]): void {
  const written = new Set<number>();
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
