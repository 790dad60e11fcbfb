import { dirname, join } from "node:path";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { isWithin } from "../../core/within.ts";
import { applyChanges } from "../../platform/files/change.ts";
import type { Entry as Content } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { type MemoryFile, readBounded } from "./files.ts";

export interface Counter {
  uses: number;
  /** An ISO time. */
  lastUsed: string;
}

export type Counters = Map<string, Counter>;

interface Sidecar {
  path: string;
  content: Content | undefined;
  document: JsonObject;
}

/** The sidecar is advisory: whatever is wrong with it, its counters are zero. */
export function readCounters(file: MemoryFile): Counters {
  const stored = openSidecar(file)?.document.counters;
  const counters: Counters = new Map();
  for (const [id, value] of Object.entries(isJsonObject(stored) ? stored : {})) {
    if (isJsonObject(value) && typeof value.uses === "number" && Number.isSafeInteger(value.uses)) {
      counters.set(id, {
        uses: value.uses,
        lastUsed: typeof value.lastUsed === "string" ? value.lastUsed : "",
      });
    }
  }
  return counters;
}

/** Other keys of the sidecar may be another program's, and stay. */
export function writeCounters(file: MemoryFile, counters: Counters): void {
  const sidecar = openSidecar(file);
  if (sidecar === undefined) {
    return;
  }
  const text = JSON.stringify({ ...sidecar.document, counters: Object.fromEntries(counters) }, undefined, 2);
  const after = { kind: "file" as const, bytes: Buffer.from(`${text}\n`) };
  try {
    applyChanges([{ path: sidecar.path, before: sidecar.content, after }], "/");
  } catch {
    // A counter that is not saved only changes which entry gives way first.
  }
}

function openSidecar({ path: memoryPath, within }: MemoryFile): Sidecar | undefined {
  try {
    const path = join(realPath("/", dirname(memoryPath)), "MEMORY.md.meta.json");
    if (!isWithin(within ?? "/", path)) {
      return undefined;
    }
    const content = readBounded(path);
    const document = parseJsonObject(content?.bytes.toString() ?? "") ?? {};
    return content?.kind === "link" ? undefined : { path, content, document };
  } catch {
    return undefined;
  }
}
