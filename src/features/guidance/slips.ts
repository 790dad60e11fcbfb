import { statSync } from "node:fs";
import { basename, normalize, resolve } from "node:path";
import { errorCode } from "../../core/failure.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import type { Errand, Library } from "./briefing.ts";
import { pathsIn } from "./named-files.ts";

/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;

/** The call as it was meant. */
export async function mendSlips(
  library: Library,
  call: ResolvedCall,
  { prompt, subjects }: Errand,
  turn: Turn,
): Promise<ResolvedCall> {
  const { name } = call.tool.spec;
  // A wrong guess loses nothing, since an edit still has to match. `write` and `delete` have no such check.
  if ((name !== "read" && name !== "edit") || typeof call.args.path !== "string") {
    return call;
  }
  const written = call.args.path;
  // What the user typed is no slip of the model's. It may be a file that is still to be made.
  const typed = pathsIn(prompt).filter((word) => basename(word) === basename(written));
  const isPlaced = typed.some(
    (word) => word.includes("/") && `/${normalize(written)}`.endsWith(normalize(`/${word}`)),
  );
  const isStray = !isPlaced && isMissing(written, turn, name === "edit");
  const otherwise = name === "edit" && typed.length === 0 ? subjects : [];
  const path = (isStray ? await onlyCandidate(library, written, otherwise, turn) : undefined) ?? written;
  // A small model makes up a line to start at, and then misses what it came for.
  const isShort = name === "read" && (library.peek(path, turn)?.length ?? Infinity) < SHORT_FILE_CHARACTERS;
  const { start_line: _, ...fromTheTop } = call.args;
  return { ...call, args: { ...(isShort ? fromTheTop : call.args), path } };
}

function isMissing(path: string, { cwd }: Turn, needsFile: boolean): boolean {
  try {
    return statSync(resolve(cwd, path)).isDirectory() && needsFile;
  } catch (error) {
    return errorCode(error) !== "EACCES" && !path.startsWith("~");
  }
}

/** A small model puts invented folders before a real name. */
async function onlyCandidate(library: Library, path: string, otherwise: string[], turn: Turn) {
  const name = basename(path).toLowerCase();
  const namesakes = (await library.files(turn)).filter((file) => basename(file).toLowerCase() === name);
  const candidates = namesakes.length === 0 ? otherwise : namesakes;
  return candidates.length === 1 ? candidates[0] : undefined;
}
