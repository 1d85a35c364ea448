import { evaluate } from "./expressions.js";
import { checkNames, inputNames, type Manifest, type TensorResource } from "./manifest.js";

export type Extents = Readonly<Record<string, number>>;
export type Shapes = Readonly<Record<string, readonly number[]>>;

export const shapeText = (shape: readonly unknown[]) => `[${shape.join(", ")}]`;

/** Each dimension's extent, from those that are given by name and from the inputs' shapes. */
export function resolveExtents(
  manifest: Manifest,
  given: Extents = {},
  shapes: Shapes = {},
): Map<string, number> {
  const { dimensions = [], conditions = [], resources } = manifest;
  const names = inputNames(manifest);
  checkNames("input", shapes, names);
  checkNames(
    "dimension",
    given,
    dimensions.map(({ name }) => name),
  );
  const found = new Map(Object.entries(given));
  const inputs = Object.entries(shapes).map(([name, shape]) => {
    const axes = (resources[names.indexOf(name)] as TensorResource<number | string>).tensor.shape;
    if (shape.length !== axes.length) {
      const wanted = `but the bundle takes rank ${axes.length}`;
      throw new Error(`the input ${name} has shape ${shapeText(shape)}, ${wanted}`);
    }
    for (const [n, axis] of axes.entries()) {
      if (typeof axis === "string" && !found.has(axis)) found.set(axis, shape[n]);
    }
    return { name, shape, axes };
  });
  const extents = new Map<string, number>();
  for (const { name, min, max } of dimensions) {
    const extent = found.get(name);
    if (extent === undefined) {
      throw new Error(`the dimension ${name} has no extent; give it in { extents }`);
    }
    if (!Number.isInteger(extent) || extent < min || extent > max) {
      const bounds = `a whole number from ${min} to ${max}`;
      throw new Error(`the dimension ${name} is ${extent}, but the bundle takes ${bounds}`);
    }
    extents.set(name, extent);
  }
  for (const { name, shape, axes } of inputs) {
    const wanted = axes.map((axis) => evaluate(axis, extents));
    if (wanted.some((extent, n) => extent !== shape[n])) {
      const [has, takes] = [shape, wanted].map(shapeText);
      throw new Error(`the input ${name} has shape ${has}, but the bundle takes ${takes}`);
    }
  }
  const broken = conditions.find(({ holds }) => !evaluate(holds, extents));
  if (broken) throw new Error(broken.otherwise);
  return extents;
}
