// WebGPU's own names for these are globals, which Node lacks.
export const BUFFER = { MAP_READ: 1, COPY_SRC: 4, COPY_DST: 8, UNIFORM: 64, STORAGE: 128 };
export const TEXTURE = { COPY_SRC: 1, COPY_DST: 2, TEXTURE_BINDING: 4, STORAGE_BINDING: 8 };
export const COMPUTE_STAGE = 4;
export const MAP_READ_MODE = 1;
