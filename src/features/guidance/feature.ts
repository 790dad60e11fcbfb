import { statSync } from "node:fs";
import { basename, normalize, resolve } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import { errorCode } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { failedCall, withWarnings } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { brief, findFiles, isCheckScript, peek } from "./briefing.ts";
import { pathsIn } from "./prompt.ts";

/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;
/** An honest edit may join two lines into one. */
const LEAST_LOSS = 2;

const CHANGING = ["edit", "write", "delete"];

/** What the user has typed in one turn. */
interface Asked {
  prompt: string;
  /** The files that it is about. */
  subjects: string[];
  /** The files in which a loss of lines was refused. Only then does `confirm_loss` count: a small model fills in every argument. */
  warned: Set<string>;
}

/** Shows any model the files that a prompt names, and mends the slips of a very small one. It never reads what a prompt means. */
export function guidanceFeature(host: Host): Feature {
  const turns = new WeakMap<Turn, Asked>();
  return {
    stage: "guidance",
    async beforePrompt(prompt, turn) {
      if (!host.settings["tools.enabled"] || host.settings["agent.guidance"] === "off") {
        return;
      }
      const subjects = host.settings["agent.showFiles"]
        ? await brief(host, prompt, isGuided(host), turn)
        : [];
      if (isGuided(host)) {
        const asked = turns.getOrInsert(turn, { prompt: "", subjects: [], warned: new Set() });
        asked.prompt += `${prompt}\n`;
        asked.subjects = [...new Set([...asked.subjects, ...subjects])];
      }
    },
    beforeRestart: async (turn) => turns.get(turn)?.warned.clear(),
    async aroundCall(written, next, turn) {
      const asked = turns.get(turn);
      if (asked === undefined) {
        return next(written);
      }
      const call = await mendSlips(host, written, asked, turn);
      const path = String(call.args.path);
      const others = asked.subjects.filter((subject) => !isCheckScript(host, subject, turn));
      if (CHANGING.includes(call.tool.spec.name) && others.length > 0 && isCheckScript(host, path, turn)) {
        return failedCall(
          `${path} is the user's check, which must stay as it is. Edit ${others.join(" or ")}.`,
        );
      }
      const lost = linesLost(call, () => peek(host, path, turn, Infinity) ?? "");
      if (lost >= LEAST_LOSS && !(asked.warned.has(path) && call.args.confirm_loss)) {
        asked.warned.add(path);
        return failedCall(
          `this would delete ${plural(lost, "line")}, so nothing was changed. Call edit, with one line as old. Only if the user wants them gone, send this call again with confirm_loss=${lost}.`,
        );
      }
      const mended =
        call.args.path === written.args.path ? undefined : `[The path was taken to mean ${path}]`;
      return withWarnings(await next(call), mended);
    },
  };
}

/** The call as it was meant. */
async function mendSlips(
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

/** A small model that copies a block often stops part way, and would delete the rest. `current` is the file's text. */
function linesLost({ tool, args }: ResolvedCall, current: () => string): number {
  const { name } = tool.spec;
  if (name !== "edit" && name !== "write") {
    return 0;
  }
  const edits = [args, args.edits].flat().filter(isJsonObject);
  const [before, after] =
    name === "edit"
      ? [textsOf(edits, /^(?:old|search|find)/i), textsOf(edits, /^(?:new|replace)/i)]
      : [current(), args.content];
  return countFilledLines(before) - countFilledLines(String(after));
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
