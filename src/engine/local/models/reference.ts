import { UsageError } from "../../../core/failure.ts";

export interface HubReference {
  /** `OWNER/REPO`. */
  repository: string;
  /** A quantisation such as `Q4_K_M`, or the name of a file. */
  quant?: string;
}

const REPOSITORY = /^\w[\w.-]{0,95}\/\w[\w.-]{0,95}$/;
const FILE_NAME_PART = /^[\p{L}\p{N}_][\p{L}\p{N}_.+=,@() -]*$/u;

/** Leaves room for our own endings within the 255 bytes that file systems allow a name. */
const MOST_NAME_BYTES = 200;

/** `hf:` may be left out where nothing else could be meant. */
export function parseReference(text: string): HubReference {
  const [repository = "", quant] = text.replace(/^hf:/, "").split(/:(.*)/s);
  if (!REPOSITORY.test(repository) || (quant !== undefined && !isSafeFileName(quant))) {
    throw new UsageError(`${JSON.stringify(text)} is not a model's name. The form is hf:OWNER/REPO[:QUANT].`);
  }
  return quant === undefined ? { repository } : { repository, quant };
}

export function formatReference({ repository, quant }: HubReference): string {
  return quant === undefined ? `hf:${repository}` : `hf:${repository}:${quant}`;
}

/** Whether a path from the hub stays inside the folder that it is joined to, and is safe to print. */
export function isSafeFileName(path: string): boolean {
  return (
    Buffer.byteLength(path) <= MOST_NAME_BYTES && path.split("/").every((part) => FILE_NAME_PART.test(part))
  );
}
