/** The vector scaled to length 1. One of zeros, or with a part that is not a number, has no direction. */
export function unitVector(values: Float32Array): Float32Array | undefined {
  const length = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  return Number.isFinite(length) && length > 0 ? values.map((value) => value / length) : undefined;
}
