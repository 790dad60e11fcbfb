import type { MachO } from "../toolchain/mach-o.ts";

// Layouts are those of Apple's `cs_blobs.h`, and big-endian unlike the rest of the file.
const EMBEDDED_SIGNATURE = 0xfade0cc0;
const CODE_DIRECTORY = 0xfade0c02;
const HASHES: Record<number, Bun.SupportedCryptoAlgorithms> = { 1: "sha1", 2: "sha256" };

/** Recomputes every page hash. Apple silicon kills a process that maps a page whose hash is wrong. */
export function signatureProblems(bytes: Buffer, signature: MachO["signature"]): string[] {
  if (signature === undefined) {
    return ["has no code signature"];
  }
  if (signature.offset + signature.size !== bytes.length) {
    return ["has a code signature that does not end where the file does"];
  }
  const directories = codeDirectories(bytes.subarray(signature.offset));
  if (directories.length === 0) {
    return ["has a code signature with no code directory"];
  }
  return directories.flatMap((directory) => pageProblems(bytes.subarray(0, signature.offset), directory));
}

function codeDirectories(blob: Buffer): Buffer[] {
  const length = blob.readUInt32BE(0) === EMBEDDED_SIGNATURE ? blob.readUInt32BE(8) : 0;
  const parts = Array.from({ length }, (_, index) => blob.subarray(blob.readUInt32BE(16 + index * 8)));
  return parts.filter((part) => part.readUInt32BE(0) === CODE_DIRECTORY);
}

function pageProblems(code: Buffer, directory: Buffer): string[] {
  const hashes = directory.subarray(directory.readUInt32BE(16));
  const pages = directory.readUInt32BE(28);
  const hashSize = directory.readUInt8(36);
  const algorithm = HASHES[directory.readUInt8(37)];
  const pageSize = 2 ** directory.readUInt8(39);
  if (algorithm === undefined) {
    return ["has a code signature with an unknown hash"];
  }
  if (directory.readUInt32BE(32) !== code.length || pages !== Math.ceil(code.length / pageSize)) {
    return ["has a code signature that does not cover the whole file"];
  }
  for (let page = 0; page < pages; page++) {
    const actual = Bun.CryptoHasher.hash(algorithm, code.subarray(page * pageSize, (page + 1) * pageSize));
    if (!actual.equals(hashes.subarray(page * hashSize, (page + 1) * hashSize))) {
      return [`has a code signature that does not match page ${page}`];
    }
  }
  return [];
}
