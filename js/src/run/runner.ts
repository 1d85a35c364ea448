import { roundUp } from "../bundle/dtypes.js";
import { type Launch, launchAt } from "../bundle/launch.js";
import type { Manifest, Resource } from "../bundle/manifest.js";
import { checkDependents, type Scalars, scalarWords } from "../bundle/scalars.js";
import { checked, checkRequirements, checkSizes } from "../gpu/device.js";
import { isBuffer, type Memory } from "../gpu/memory.js";
import { bindStep, describePipeline, encodeSteps, type Step } from "../gpu/pipelines.js";
import { copySteps } from "./copy.js";
import type { Workspace } from "./workspace.js";

/** How many sets of extents and scalars a runner remembers. */
const MOST_CALLS = 256;

/** A tree with a level for each resource, which keeps none of the caller's memory alive. */
interface Bound {
  next: WeakMap<Memory, Bound>;
  steps?: Step[];
}

/** A launch with its scalars, and what has been made for it so far. */
export interface Call extends Launch {
  blocks?: GPUBufferBinding[];
  bound: Bound;
}

/** Encodes a bundle at any extents, on any memory. What it makes for a call, it makes once. */
export class Runner {
  #pipelines: GPUComputePipeline[] = [];
  #compiling: Promise<void>[] = [];
  #calls = new Map<string, Call>();

  /** `texts` has the source of each shader. */
  constructor(
    readonly workspace: Workspace,
    readonly manifest: Manifest,
    private readonly texts: string[],
  ) {
    checkRequirements(manifest, workspace.device);
  }

  call(extents: ReadonlyMap<string, number>, scalars: Scalars = {}): Call {
    const fields = scalarWords(this.manifest.scalars ?? [], scalars);
    checkDependents(this.manifest.scalars ?? [], Object.keys(scalars));
    const key = `${[...extents.values()]};${[...fields]}`;
    const call = this.#calls.get(key) ?? this.#newCall(extents, fields);
    this.#calls.delete(key);
    this.#calls.set(key, call);
    const [oldest] = this.#calls.keys();
    if (this.#calls.size > MOST_CALLS) this.#calls.delete(oldest);
    return call;
  }

  /** Compile these shaders in the background. `encode` would stall the queue for them. */
  async compile(shaders: number[]): Promise<void> {
    const { device } = this.workspace;
    const compileOne = async (n: number) => {
      this.#pipelines[n] ??= await device.createComputePipelineAsync(
        await checked(device, () => this.#describe(n)),
      );
    };
    for (const n of shaders) this.#compiling[n] ??= compileOne(n);
    await Promise.all(shaders.map((n) => this.#compiling[n]));
  }

  /**
   * `tensors` has the memory of the inputs and the results. With `narrow`, an int64 result is
   * stored as int32.
   */
  encode(encoder: GPUCommandEncoder, call: Call, tensors: readonly Memory[], narrow = false): void {
    const memories = call.resources.map((each, n) => {
      if (each.role === "constant") return this.workspace.constant(each);
      if (each.role === "scratch") return this.workspace.scratch(`scratch ${n}`, each.bytes);
      const needsStandIn = (narrow && isWide(each)) || this.#lacksPadding(call, n, tensors[n]);
      return needsStandIn ? this.workspace.scratch(`tensor ${n}`, each.bytes) : tensors[n];
    });
    let bound = call.bound;
    for (const memory of [...tensors, ...memories]) {
      const next = bound.next.get(memory) ?? { next: new WeakMap() };
      bound.next.set(memory, next);
      bound = next;
    }
    bound.steps ??= this.#bind(call, tensors, memories, narrow);
    encodeSteps(encoder, bound.steps);
  }

  #newCall(extents: ReadonlyMap<string, number>, fields: Map<string, number>): Call {
    const launch = launchAt(this.manifest, extents);
    checkSizes(launch, this.workspace.device);
    for (const dispatch of launch.dispatches) {
      const names = this.manifest.shaders[dispatch.shader].arguments.fields;
      dispatch.arguments = dispatch.arguments.map((word, n) => fields.get(names[n]) ?? word);
    }
    return { ...launch, bound: { next: new WeakMap() } };
  }

  /** A buffer may end before its padding only if every shader merely reads it, word by word. */
  #lacksPadding({ resources, dispatches }: Call, n: number, memory: Memory): boolean {
    if (!isBuffer(memory) || memory.size >= resources[n].bytes) return false;
    return (
      memory.size === 0 ||
      dispatches.some(({ shader, bindings }) =>
        this.manifest.shaders[shader].bindings.some(({ binding }, at) => {
          if (bindings[at].resource !== n) return false;
          const asWords = `@binding\\(${binding}\\) var<storage, read> \\w+: array<u32>;`;
          return !new RegExp(asWords).test(this.texts[shader]);
        }),
      )
    );
  }

  #bind(call: Call, tensors: readonly Memory[], memories: Memory[], narrow: boolean): Step[] {
    const { workspace } = this;
    call.blocks ??= call.dispatches.map((each) => workspace.argumentBlock(each.arguments));
    const { blocks } = call;
    const steps = call.dispatches.map((dispatch, at) => {
      const n = dispatch.shader;
      this.#pipelines[n] ??= workspace.device.createComputePipeline(this.#describe(n));
      const bindings = dispatch.bindings.map(({ resource, offset, bytes }) => {
        const memory = memories[resource];
        const room = isBuffer(memory) ? memory.size - (memory.size % 4) - offset : 0;
        return { resource, offset, bytes: Math.min(bytes, room) };
      });
      const [pipeline, shader] = [this.#pipelines[n], this.manifest.shaders[n]];
      const clipped = { ...dispatch, bindings };
      return bindStep(workspace.device, pipeline, shader, clipped, memories, blocks[at]);
    });
    for (const [n, own] of (tensors as GPUBuffer[]).entries()) {
      const [resource, standIn] = [call.resources[n], memories[n] as GPUBuffer];
      const stride = narrow && isWide(resource) ? 2 : 1;
      const words = roundUp(resource.tensor?.bytes ?? 0, 4) / 4 / stride;
      if (standIn === own || !words) continue;
      if (resource.role === "input") steps.unshift(...copySteps(workspace, own, standIn, words));
      else steps.push(...copySteps(workspace, standIn, own, words, stride));
    }
    return steps;
  }

  #describe(n: number): GPUComputePipelineDescriptor {
    return describePipeline(this.workspace.device, this.manifest.shaders[n], this.texts[n]);
  }
}

function isWide({ role, tensor }: Resource): boolean {
  return role === "result" && tensor?.dtype === "int64";
}
