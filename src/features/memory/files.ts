import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { isJsonObject, parseJsonObject } from "../../core/json.ts";
import { formatBytes } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { applyChanges } from "../../platform/files/change.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { type Entry as Content, explainFileError, readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { type Entry, type Scope, parseEntries } from "./entries.ts";

export interface MemoryFile {
  scope: Scope;
  path: string;
  /** The project that the file must stay in. The user's own file may be a link to anywhere. */
  within?: string;
}

export interface OpenFile {
  /** With every link followed. */
  path: string;
  content: Content | undefined;
  entries: Entry[];
}

/** Far more than any budget shows, and little enough to read at every start. */
export const MOST_FILE_BYTES = 1_000_000;

/** `lastUsed` is an ISO time. */
const storedCounter = z.object({ uses: z.int(), lastUsed: z.string().catch("") });

export type Counters = Map<string, z.infer<typeof storedCounter>>;

/** `projectFolder` is undefined when the project's `.plank` is plank's home. */
export function memoryFiles(
  home: string,
  projectRoot: string,
  projectFolder: string | undefined,
): [MemoryFile, ...MemoryFile[]] {
  const user: MemoryFile = { scope: "user", path: join(home, "MEMORY.md") };
  return projectFolder === undefined
    ? [user]
    : [user, { scope: "project", path: join(projectFolder, "MEMORY.md"), within: projectRoot }];
}

/** A cloned repository chooses where its links lead, so one counts only if it ends at Markdown in the project. */
function locate({ path, within }: MemoryFile): string {
  const real = realPath("/", path);
  if (
    within !== undefined &&
    !(isWithin(within, real) && /^(?!.*\/\.git\/).*\.md$/is.test(real.slice(within.length)))
  ) {
    throw new Failure(
      `${path} leads to ${real}, which is not a Markdown file of this project, so plank leaves it alone.`,
    );
  }
  return real;
}

export function openFile(file: MemoryFile): OpenFile {
  const path = locate(file);
  const content = readBounded(path);
  return { path, content, entries: parseEntries(content ? decodeTypedText(content.bytes) : "", file.scope) };
}

function readBounded(path: string): Content | undefined {
  try {
    const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (size > MOST_FILE_BYTES) {
      throw new Failure(
        `${path} is ${formatBytes(size)}, over the limit of ${formatBytes(MOST_FILE_BYTES)}.`,
      );
    }
  } catch (error) {
    throw explainFileError(error, path);
  }
  return readEntry(path, path);
}

/** The sidecar is advisory: whatever is wrong with it, its counters are zero. */
export function readCounters(file: MemoryFile): Counters {
  const stored = openSidecar(file)?.document.counters;
  const counters: Counters = new Map();
  for (const [id, value] of Object.entries(isJsonObject(stored) ? stored : {})) {
    const counter = storedCounter.safeParse(value).data;
    if (counter !== undefined) {
      counters.set(id, counter);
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

function openSidecar({ path: memoryPath, within }: MemoryFile) {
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
