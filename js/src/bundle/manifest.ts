/** A number, the name of a dimension or a term, or an operator and its operands. */
export type Expression = number | string | [string, ...Expression[]];

export type DType =
  "bool" | `${"int" | "uint"}${8 | 16 | 32 | 64}` | `float${16 | 32 | 64}` | "bfloat16";

export type Kind = "buffer" | "texture-2d" | "texture-3d" | "texture-2d-array";

/** `N` is `Expression` in a manifest, and `number` once the extents are known. */
export interface Resource<N = number> {
  role: "input" | "result" | "scratch" | "constant";
  kind: Kind;
  bytes: N;
  name?: string;
  words?: number[];
  format?: GPUTextureFormat;
  size?: N[];
  tensor?: { shape: N[]; dtype: DType; layout: string; bytes: N };
}

/** An input or a result. */
export type TensorResource<N = number> = Resource<N> & Required<Pick<Resource<N>, "tensor">>;

export interface Dispatch<N = number> {
  shader: number;
  groups: N[];
  bindings: { resource: number; offset: N; bytes: N }[];
  arguments: N[];
}

export interface Shader {
  source: string;
  entry: string;
  bindings: { binding: number; kind: Kind; access: "read" | "write"; format?: GPUTextureFormat }[];
  arguments: { binding: number; bytes: number; fields: string[] };
}

export interface Variant {
  when: Expression[];
  terms: Expression[];
  resources: Resource<Expression>[];
  dispatches: Dispatch<Expression>[];
}

export interface Scalar {
  name: string;
  field: string;
  dtype: DType;
}

/** What a host reads of `manifest.json`. */
export interface Manifest {
  format: string;
  version: number;
  target: string;
  requires: {
    features: string[];
    subgroup_sizes: [number, number] | null;
    offset_alignment: number;
    limits: Record<string, number>;
  };
  resources: Resource<Expression>[];
  shaders: Shader[];
  scalars?: Scalar[];
  dispatches?: Dispatch[];
  dimensions?: { name: string; min: number; max: number }[];
  conditions?: { holds: Expression; otherwise: string }[];
  variants?: Variant[];
}

/** The names of the inputs, which are the first resources. Version 1 may leave its one unnamed. */
export function inputNames({ resources }: Pick<Manifest, "resources">): string[] {
  return resources.filter(({ role }) => role === "input").map(({ name }) => name ?? "x");
}

export function malformed(cause: string): Error {
  return new Error(`the manifest is malformed: ${cause}`);
}

/** Refuse a name that the bundle lacks: `what` is "input", "dimension" or "scalar". */
export function checkNames(what: string, given: object, known: readonly string[]): void {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const verb = what === "input" ? "takes" : "has";
  const names = [...new Set(known)].join(", ") || "none";
  throw new Error(`the bundle has no ${what} ${unknown}; it ${verb} ${names}`);
}
