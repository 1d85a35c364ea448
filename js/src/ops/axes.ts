import { shapeText } from "../bundle/extents.js";

export type Axis = number | readonly number[] | null;

/**
 * The few shapes that there are kernels for. Reduced extents are in brackets:
 * rows (m, [n]), columns (m, [n], c), and two runs (m, [r], b, [n], c).
 */
export type Form = "rows" | "columns" | "runs";

/** The axes in ascending order, none negative. `null` is every axis. */
export function normalizeAxes(axis: Axis, rank: number): number[] {
  if (axis === null) return Array.from({ length: rank }, (_, n) => n);
  const axes = (Array.isArray(axis) ? axis : [axis]).map((each) => {
    if (!Number.isInteger(each)) {
      throw new TypeError(`an axis must be a whole number, not ${typeof each} ${each}`);
    }
    if (each < -rank || each >= rank) {
      throw new RangeError(`axis ${each} is out of range for a tensor of rank ${rank}`);
    }
    return (each + rank) % rank;
  });
  if (new Set(axes).size < axes.length)
    throw new RangeError(`the axes ${axis} name one axis twice`);
  return axes.sort((a, b) => a - b);
}

/** Merge neighbouring axes that are both reduced or both kept, and drop those of extent 1. */
export function mergeAxes(
  shape: readonly number[],
  axes: readonly number[],
  mostRuns: 1 | 2,
): { form: Form; extents: Record<string, number> } {
  // Kept and reduced runs alternate, and the first is a kept one.
  const runs = [1];
  for (const [axis, extent] of shape.entries()) {
    if (extent === 1) continue;
    if (axes.includes(axis) === (runs.length % 2 === 0)) runs[runs.length - 1] *= extent;
    else runs.push(extent);
  }
  const reduced = Math.floor(runs.length / 2);
  if (reduced > mostRuns) {
    throw new RangeError(
      `the axes ${shapeText(axes)} of shape ${shapeText(shape)} make ${reduced} separate runs of ` +
        `reduced axes, but at most ${mostRuns} can be served; export a bundle for this shape`,
    );
  }
  const [form, names]: [Form, string] =
    reduced === 2 ? ["runs", "mrbnc"] : runs.length === 3 ? ["columns", "mnc"] : ["rows", "mn"];
  return { form, extents: Object.fromEntries([...names].map((name, n) => [name, runs[n] ?? 1])) };
}
