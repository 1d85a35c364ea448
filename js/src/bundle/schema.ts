import { ARRAY_TYPES } from "./dtypes.js";
import { OPERATORS } from "./expressions.js";
import { type Manifest, malformed, type Resource, type Variant } from "./manifest.js";

const FORMAT = "axisfold-bundle";
const NEWEST_VERSION = 2;
/** Far more than export writes, and far less than the stack holds. */
const DEEPEST_EXPRESSION = 500;

/** A rule throws unless the value, which is at `path` in the manifest, obeys it. */
type Rule = (value: unknown, path: string) => void;

function is(what: string, test: (value: unknown) => boolean): Rule {
  return (value, path) => {
    if (!test(value)) throw malformed(`${path} must be ${what}`);
  };
}

export const isCount = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;
const count = is("a whole number", isCount);
const text = is("a string", (value) => typeof value === "string");
const oneOf = (...words: string[]) =>
  is(`one of ${words.join(", ")}`, (value) => words.includes(value as string));
const indexInto = (what: string, length: number) =>
  is(`the index of ${what}`, (value) => isCount(value) && (value as number) < length);
const kind = oneOf("buffer", "texture-2d", "texture-3d", "texture-2d-array");
const dtype = oneOf(...Object.keys(ARRAY_TYPES));

function optional(rule: Rule): Rule {
  return (value, path) => value === undefined || value === null || rule(value, path);
}

function list(rule: Rule, length?: number): Rule {
  const what = length ? `a list of ${length}` : "a list";
  return (value, path) => {
    is(what, () => Array.isArray(value) && (!length || value.length === length))(value, path);
    for (const [n, each] of (value as unknown[]).entries()) rule(each, `${path}[${n}]`);
  };
}

function record(rules: Record<string, Rule>): Rule {
  return (value, path) => {
    is("an object", () => typeof value === "object" && value !== null)(value, path);
    for (const [key, rule] of Object.entries(rules)) {
      rule((value as Record<string, unknown>)[key], path ? `${path}.${key}` : key);
    }
  };
}

function expressionOf(names: ReadonlySet<string>): Rule {
  const isValid = (value: unknown, depth = 0): boolean => {
    if (!Array.isArray(value)) return typeof value === "number" || names.has(value as string);
    const [operator, ...operands] = value;
    return (
      depth < DEEPEST_EXPRESSION &&
      Object.hasOwn(OPERATORS, operator) &&
      OPERATORS[operator].length === operands.length &&
      operands.every((each) => isValid(each, depth + 1))
    );
  };
  return is("an expression of known operators and names", isValid);
}

function resourceOf(number: Rule, ...roles: string[]): Rule {
  const tensor = record({ shape: list(number), dtype, bytes: number });
  return (value, path) => {
    record({ role: oneOf(...roles), kind, bytes: number, name: optional(text) })(value, path);
    const resource = value as Resource;
    if (resource.kind !== "buffer") record({ format: text, size: list(number, 3) })(value, path);
    if (["input", "result"].includes(resource.role)) record({ tensor })(value, path);
    else record({ kind: oneOf("buffer") })(value, path);
    if (resource.role === "constant") record({ words: list(count) })(value, path);
  };
}

function dispatchOf(number: Rule, shaders: number, resources: number): Rule {
  const resource = indexInto("a resource", resources);
  return record({
    shader: indexInto("a shader", shaders),
    groups: list(number, 3),
    bindings: list(record({ resource, offset: number, bytes: number })),
    arguments: list(number),
  });
}

function variantOf({ resources, shaders }: Manifest, dimensions: ReadonlySet<string>): Rule {
  return (value, path) => {
    const names = new Set(dimensions);
    const number = expressionOf(names);
    const term: Rule = (each, at) => {
      number(each, at);
      names.add(`$${names.size - dimensions.size}`);
    };
    const own = list(resourceOf(number, "scratch", "constant"));
    record({ when: list(number), terms: list(term), resources: own })(value, path);
    const all = resources.length + (value as Variant).resources.length;
    record({ dispatches: list(dispatchOf(number, shaders.length, all)) })(value, path);
  };
}

const slot: Rule = (value, path) => {
  record({ binding: count, kind, access: oneOf("read", "write") })(value, path);
  if ((value as Resource).kind !== "buffer") record({ format: text })(value, path);
};

const checkCommonKeys = record({
  requires: record({
    features: list(text),
    subgroup_sizes: optional(list(count, 2)),
    offset_alignment: count,
    limits: (value, path) => {
      record({})(value, path);
      for (const [key, each] of Object.entries(value as object)) count(each, `${path}.${key}`);
    },
  }),
  scalars: optional(list(record({ name: text, field: text, dtype }))),
  dimensions: optional(list(record({ name: text, min: count, max: count }))),
  shaders: list(
    record({
      source: text,
      entry: text,
      bindings: list(slot),
      arguments: record({ binding: count, bytes: count, fields: list(text) }),
    }),
  ),
});

/** Refuse a manifest that is not for this host, or lacks something that it reads. */
export function checkManifest(manifest: Manifest, source = "this"): void {
  if (manifest?.format !== FORMAT) throw new Error(`${source} is not an axisfold bundle`);
  is("a whole number from 1", (value) => isCount(value) && value !== 0)(
    manifest.version,
    "version",
  );
  if (manifest.version > NEWEST_VERSION) {
    throw new Error(`the bundle has version ${manifest.version}; update this host`);
  }
  if (manifest.target !== "wgsl") {
    throw new Error(`the bundle is for ${manifest.target}; export it with --target wgsl`);
  }
  checkCommonKeys(manifest, "");
  if (manifest.dimensions) {
    const names = new Set(manifest.dimensions.map(({ name }) => name));
    const number = expressionOf(names);
    record({
      conditions: list(record({ holds: number, otherwise: text })),
      resources: list(resourceOf(number, "input", "result")),
      variants: list(variantOf(manifest, names)),
    })(manifest, "");
  } else {
    const resource = resourceOf(count, "input", "result", "scratch", "constant");
    list(resource)(manifest.resources, "resources");
    const dispatch = dispatchOf(count, manifest.shaders.length, manifest.resources.length);
    list(dispatch)(manifest.dispatches, "dispatches");
  }
  const roles = manifest.resources.map(({ role }) => `${role} `).join("");
  if (!/^(input )+(result )+(scratch |constant )*$/.test(roles)) {
    throw malformed("resources must list the inputs, then the results, then any others");
  }
}
