import { statSync } from "node:fs";
import { basename, normalize, resolve } from "node:path";
import type { Host } from "../../agent/host.ts";
import { errorCode } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { findFiles, peek } from "./project.ts";
import { pathsIn, type UserRequest } from "./prompt.ts";

/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;

/** With any of these, the user may well expect lines to go. */
const ALLOWS_LOSS =
  /\b(?:delet|remov|drop|clear|empt|strip|trim|cut|shorten|simplif|rewrit|overwrit|replac|refactor|clean|merg|inlin|mov|only|just)/i;
/** A skill brings orders of its own, which the prompt does not show. */
const NAMES_SKILL = /(?<!\w)\$\p{Ll}/u;
/** An honest edit may join two lines into one. */
const LEAST_LOSS = 2;

/** The call as it was meant. */
export async function mendSlips(
  host: Host,
  call: ResolvedCall,
  { prompt, subjects }: UserRequest,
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

export function allowsLoss(prompt: string): boolean {
  return ALLOWS_LOSS.test(prompt) || NAMES_SKILL.test(prompt);
}

/** A small model that copies a block often stops part way, and would delete the rest. `current` is the file's text. */
export function describeLoss({ tool, args }: ResolvedCall, current: () => string): string | undefined {
  const { name } = tool.spec;
  if (name !== "edit" && name !== "write") {
    return undefined;
  }
  const edits = [args, args.edits].flat().filter(isJsonObject);
  const [before, after] =
    name === "edit"
      ? [textsOf(edits, /^(?:old|search|find)/i), textsOf(edits, /^(?:new|replace)/i)]
      : [current(), args.content];
  const lost = countFilledLines(before) - countFilledLines(String(after));
  return lost < LEAST_LOSS
    ? undefined
    : `this would delete ${plural(lost, "line")} that the user wants kept, so nothing was changed. Call edit, with one line as old.`;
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
