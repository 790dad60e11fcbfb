// The slips of a very small model's file calls that can be mended, or must be refused.
import { statSync } from "node:fs";
import { basename, normalize, resolve } from "node:path";
import type { Host } from "../../agent/host.ts";
import { errorCode } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { findFiles, isCheckScript, peek } from "./briefing.ts";
import { pathsIn } from "./prompt.ts";

/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;
/** An honest edit may join two lines into one. */
const LEAST_LOSS = 2;

const CHANGING = ["edit", "write", "delete"];

/** What the user has typed in one turn. */
export interface Asked {
  prompt: string;
  /** The files that it is about. */
  subjects: string[];
}

/** The files that the call should change, if it goes for the check's script in their place. */
export function filesDodged(
  host: Host,
  { tool, args }: ResolvedCall,
  { subjects }: Asked,
  turn: Turn,
): string[] {
  const dodges = CHANGING.includes(tool.spec.name) && isCheckScript(host, String(args.path), turn);
  return dodges ? subjects.filter((subject) => !isCheckScript(host, subject, turn)) : [];
}

/** The files that an edit of `path` may have been meant for. What the user typed is never taken for another file. */
export function filesMeantBy(host: Host, path: string, { prompt, subjects }: Asked, turn: Turn): string[] {
  const others = subjects.filter((subject) => !isCheckScript(host, subject, turn));
  if (!isMissing(path, turn, true)) {
    return isCheckScript(host, path, turn) && others.length > 0 ? others : [path];
  }
  return pathsIn(prompt).some((word) => basename(word) === basename(path)) ? [] : others;
}

/** The call as it was meant. */
export async function mendSlips(
  host: Host,
  call: ResolvedCall,
  { prompt, subjects }: Asked,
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
  const path = (isStray ? await onlyCandidate(host, written, otherwise, turn) : undefined) ?? written;
  // A small model makes up a line to start at, and then misses what it came for.
  const isShort = name === "read" && (peek(host, path, turn)?.length ?? Infinity) < SHORT_FILE_CHARACTERS;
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
async function onlyCandidate(host: Host, path: string, otherwise: string[], turn: Turn) {
  const name = basename(path).toLowerCase();
  const namesakes = (await findFiles(host, turn)).filter((file) => basename(file).toLowerCase() === name);
  const candidates = namesakes.length === 0 ? otherwise : namesakes;
  return candidates.length === 1 ? candidates[0] : undefined;
}

/** A small model that copies a block often stops part way, and would delete the rest. 0 if too few to tell. */
export function linesLost(host: Host, { tool, args }: ResolvedCall, turn: Turn): number {
  const { name } = tool.spec;
  if (name !== "edit" && name !== "write") {
    return 0;
  }
  const edits = [args, args.edits].flat().filter(isJsonObject);
  const [before, after] =
    name === "edit"
      ? [textsOf(edits, /^(?:old|search|find)/i), textsOf(edits, /^(?:new|replace)/i)]
      : [peek(host, String(args.path), turn, Infinity) ?? "", args.content];
  const lost = countFilledLines(before) - countFilledLines(String(after));
  return lost >= LEAST_LOSS ? lost : 0;
}

/** The entries of `edits` keep the model's spelling of their keys. */
function textsOf(edits: JsonObject[], key: RegExp): string {
  return edits
    .flatMap((edit) => Object.entries(edit))
    .flatMap(([name, value]) => (key.test(name) && typeof value === "string" ? [value] : []))
    .join("\n");
}

function countFilledLines(text: string): number {
  return text.split("\n").filter((line) => line.trim() !== "").length;
}
