import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { ResolvedCall, Turn } from "../../core/feature.ts";
import type { Library } from "./briefing.ts";

/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;

/** The call as it was meant. `subjects` are the files that the prompt is about. */
export async function mendSlips(
  library: Library,
  call: ResolvedCall,
  subjects: string[],
  turn: Turn,
): Promise<ResolvedCall> {
  const { name } = call.tool.spec;
  // A wrong guess loses nothing, since an edit still has to match. `write` and `delete` have no such check.
  if ((name !== "read" && name !== "edit") || typeof call.args.path !== "string") {
    return call;
  }
  const isStray = isMissing(call.args.path, turn, name === "edit");
  const meant = isStray
    ? await onlyCandidate(library, call.args.path, name === "edit" ? subjects : [], turn)
    : undefined;
  const path = meant ?? call.args.path;
  // A small model makes up a line to start at, and then misses what it came for.
  const isShort = name === "read" && (library.peek(path, turn)?.length ?? Infinity) < SHORT_FILE_CHARACTERS;
  const { start_line: _, ...fromTheTop } = call.args;
  return { ...call, args: { ...(isShort ? fromTheTop : call.args), path } };
}

function isMissing(path: string, { cwd }: Turn, needsFile: boolean): boolean {
  try {
    return statSync(resolve(cwd, path)).isDirectory() && needsFile;
  } catch {
    return !path.startsWith("~");
  }
}

/** A small model puts invented folders before a real name. */
async function onlyCandidate(library: Library, path: string, otherwise: string[], turn: Turn) {
  const name = basename(path).toLowerCase();
  const namesakes = (await library.files(turn)).filter((file) => basename(file).toLowerCase() === name);
  const candidates = namesakes.length === 0 ? otherwise : namesakes;
  return candidates.length === 1 ? candidates[0] : undefined;
}
