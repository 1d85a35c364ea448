// The rest of this folder is written by scripts/generate_kernels.py.

/** A bundle as a module. Its shaders have most lines in common, so each is a list of numbers. */
export interface Packed {
  manifest: unknown;
  lines: string[];
  shaders: number[][];
}

/** An op's kernels, by name. */
export type Family = Record<string, () => Promise<{ default: Packed }>>;

export const sum: Family;
export const mean: Family;
export const min: Family;
export const max: Family;
export const argmin: Family;
export const argmax: Family;
export const variance: Family;
export const logsumexp: Family;
export const softmax: Family;
export const layerNorm: Family;
export const topK: Family;
export const cumsum: Family;
