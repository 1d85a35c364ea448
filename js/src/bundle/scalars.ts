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
    if (typeof value !== "number" && Number.isNaN(Number(value))) {
      throw new Error(`the scalar ${name} must be a number, not ${value}`);
    }
    const words = new Uint32Array(2);
    const typed = new Typed(words.buffer) as Record<number, unknown>;
    typed[0] = dtype.endsWith("int64") ? BigInt(value) : Number(value);
    if (Typed.BYTES_PER_ELEMENT < 8) fields.set(field, words[0]);
    else fields.set(`${field}_low`, words[0]).set(`${field}_high`, words[1]);
  }
  return fields;
}
