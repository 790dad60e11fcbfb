/** Turns text into vectors whose dot product measures likeness of meaning. Nothing is loaded until `embed` is called. */
export interface Embedder {
  /** What the user knows it by. */
  readonly name: string;
  /** Differs whenever vectors are not comparable. It is known without loading the model. */
  readonly identity: string;
  /** One vector of length 1 for each text. A text past the model's window is cut. A fault throws a `Failure`. */
  embed(texts: string[], purpose: "query" | "document", signal: AbortSignal): Promise<Float32Array[]>;
  close(): Promise<void>;
}

/** The vector scaled to length 1. One of zeros, or with a part that is not a number, has no direction. */
export function unitVector(values: Float32Array): Float32Array | undefined {
  const length = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  return Number.isFinite(length) && length > 0 ? values.map((value) => value / length) : undefined;
}
