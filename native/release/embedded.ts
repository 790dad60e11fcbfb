import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

export interface EmbeddedFile {
  /** The files of one bundle are unpacked into one folder. */
  bundle: string;
  name: string;
  content: Buffer;
}

/** The staged files, unpacked. Throws unless the executable holds each of them, byte for byte. */
export function embeddedFiles(executable: Buffer, staged: string): EmbeddedFile[] {
  return [...new Bun.Glob("*/*.zst").scanSync(staged)].sort().map((path) => {
    const packed = readFileSync(join(staged, path));
    if (!executable.includes(packed) || !executable.includes(path)) {
      throw new Error(`The executable does not hold ${path}.`);
    }
    const bundle = dirname(path).replace(/-[0-9a-f]+$/, "");
    return { bundle, name: basename(path, ".zst"), content: Bun.zstdDecompressSync(packed) };
  });
}

/** A line for each file: its SHA-256, its size and its name. */
export function describeEmbedded(files: EmbeddedFile[]): string {
  const lines = files.map(({ bundle, name, content }) => {
    return `${Bun.SHA256.hash(content, "hex")}  ${String(content.length).padStart(9)}  ${bundle}/${name}\n`;
  });
  return lines.join("");
}
