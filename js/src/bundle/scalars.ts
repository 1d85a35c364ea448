import { ARRAY_TYPES } from "./dtypes.js";
import { checkNames, type Scalar } from "./manifest.js";

export type Scalars = Readonly<Record<string, number | bigint | boolean>>;

/** The bits of each argument field that these values of a fused function's scalars fill. */
export function scalarWords(scalars: Scalar[], values: Scalars): Map<string, number> {
  checkNames(
    "scalar",
    values,
    scalars.map(({ name }) => name),
  );
  const fields = new Map<string, number>();
  for (const { name, field, dtype } of scalars) {
    if (!Object.hasOwn(values, name)) continue;
    const [value, Typed] = [values[name], ARRAY_TYPES[dtype]];
    if (dtype.includes("float") && Typed === Uint16Array) {
      throw new Error(`this host cannot set ${name}, which is ${dtype}`);
    }
    const isBlank = value === null || String(value).trim() === ""; // which Number takes for 0
    if (isBlank || (typeof value !== "number" && Number.isNaN(Number(value)))) {
      throw new Error(`the scalar ${name} must be a number, not ${value}`);
    }
    const words = new Uint32Array(2);
    const typed = new Typed(words.buffer) as Record<number, number | bigint>;
    const isWhole = Number.isInteger(Number(value));
    if (!dtype.endsWith("int64")) typed[0] = Number(value);
    else if (isWhole) typed[0] = BigInt(value);
    if (!dtype.includes("float") && !(isWhole && BigInt(typed[0]) === BigInt(value))) {
      throw new RangeError(`the scalar ${name} is ${dtype}, which cannot hold ${value}`);
    }
    if (Typed.BYTES_PER_ELEMENT < 8) fields.set(field, words[0]);
    else fields.set(`${field}_low`, words[0]).set(`${field}_high`, words[1]);
  }
  return fields;
}

/** Arithmetic on a scalar, such as `(1 - gain)`, is a scalar too. It must not keep its old value. */
export function checkDependents(scalars: Scalar[], given: readonly string[]): void {
  const others = scalars.filter(({ name }) => !given.includes(name));
  for (const each of given) {
    const mention = new RegExp(`(?<![\\w.])${each.replace(/\W/g, "\\$&")}(?![\\w(])`);
    const stale = others.find(({ name }) => mention.test(name));
    if (stale) {
      throw new Error(`the scalar "${stale.name}" depends on ${each}, so give it a value too`);
    }
  }
}
