import type { Expression } from "./manifest.js";

const doubleWords = (value: number) => new Uint32Array(Float64Array.of(value).buffer);

export const OPERATORS: Record<string, (...operands: number[]) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "//": (a, b) => Math.floor(a / b),
  "%": (a, b) => a - b * Math.floor(a / b),
  pow: (a, b) => a ** b,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  "<=": (a, b) => Number(a <= b),
  "==": (a, b) => Number(a === b),
  bit_length: (a) => (a ? a.toString(2).length : 0),
  float32: (a) => new Uint32Array(Float32Array.of(a).buffer)[0],
  float64_low: (a) => doubleWords(a)[0],
  float64_high: (a) => doubleWords(a)[1],
};

/** `values` has the dimensions, and the terms so far. */
export function evaluate(expression: Expression, values: ReadonlyMap<string, number>): number {
  if (typeof expression === "number") return expression;
  if (typeof expression === "string") return values.get(expression) as number;
  const [operator, ...operands] = expression;
  return OPERATORS[operator](...operands.map((each) => evaluate(each, values)));
}
