import { statSync } from "node:fs";
import { basename, normalize, resolve } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import type { ToolSpec } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { errorCode } from "../../core/failure.ts";
import { propertiesOf } from "../../core/json-schema.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { type ToolOutput, effectsOf, failedCall, withWarnings } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { brief, findFiles, peek } from "./briefing.ts";
import { type Intent, type UserRequest, filesByName, holdsWord, intentOf, pathsIn } from "./prompt.ts";

/** After this many the model may speak, if only to say that it cannot do the job. */
const MOST_FORCED_STEPS = 4;
const TOOLS = {
  change: ["read", "write", "edit", "search", "bash", "delete"],
  run: ["bash"],
};
const MOST_LISTED_USERS = 5;
/** Without one of these, a rename in a file that the user names is for that file alone. */
const REACHES_FURTHER =
  /\b(?:every\w*|all|across|throughout|use[sd]|usages?|call\w*|references?|import\w*)\b/i;
const CHANGES = /\b(?:mv|rm|cp|sed|perl|touch|mkdir|chmod|ln|tee|patch|add|install|commit|delete)\b|>/;
const LOOKS =
  /^\s*(?:$|(?:ls|cat|head|tail|grep|rg|find|pwd|cd|wc|echo|tree|stat|diff|git (?:status|log|diff|show|grep))(?:\s|$))/;
/** A small model fills in every argument that it can, so it is left only those that it needs. */
const ARGUMENTS: Record<string, string[]> = {
  read: ["path", "start_line"],
  search: ["query"],
  bash: ["command"],
};
/** About a page. */
const SHORT_FILE_CHARACTERS = 2000;
/** With any of these, the user may well expect lines to go. */
const ALLOWS_LOSS =
  /\b(?:delet|remov|drop|clear|empt|strip|trim|cut|shorten|simplif|rewrit|overwrit|replac|refactor|clean|merg|inlin|mov|only|just)/i;
/** A skill brings orders of its own, which the prompt does not show. */
const NAMES_SKILL = /(?<!\w)\$\p{Ll}/u;
/** An honest edit may join two lines into one. */
const LEAST_LOSS = 2;

/** Leads a very small model through what a larger one does unasked: look at the file, then act instead of talking. */
export function guidanceFeature(host: Host, isPlanning: () => boolean): Feature {
  const turns = new WeakMap<Turn, GuidedTurn>();
  return {
    stage: "guidance",
    async beforePrompt(prompt, turn) {
      if (!isGuided(host)) {
        return;
      }
      const intent = intentOf(prompt);
      const subjects = intent === "run" ? [] : await brief(host, prompt, intent === "change", turn);
      const asked = { prompt, intent, subjects };
      turns.set(turn, turns.get(turn)?.joinedBy(asked) ?? new GuidedTurn(host, asked, turn));
    },
    beforeRestart: async (turn) => turns.get(turn)?.restart(),
    aroundGenerate(generation, next, turn) {
      // The right reply to an order may be no change: a plan, which may begin at any step, or an answer that fits a schema.
      if (isPlanning() || host.commandLine.value("schema") !== undefined) {
        turns.get(turn)?.release();
      }
      const request = turns.get(turn)?.steer(generation.request) ?? generation.request;
      return next({ ...generation, request });
    },
    aroundCall: (call, next, turn) => turns.get(turn)?.call(call, next) ?? next(call),
  };
}

/** One prompt of the user's. If it is an order, the model's reply must be a call until it has been acted on. */
export class GuidedTurn {
  readonly #host: Host;
  readonly #asked: UserRequest;
  readonly #turn: Turn;
  #outstanding: Intent;
  #forcedSteps = 0;

  constructor(host: Host, asked: UserRequest, turn: Turn) {
    this.#host = host;
    this.#asked = asked;
    this.#turn = turn;
    this.#outstanding = asked.intent;
  }

  /** A prompt typed during the turn adds to what was asked. It alone says what is forced, so "stop" ends that. */
  joinedBy({ prompt, intent, subjects }: UserRequest): GuidedTurn {
    const joined = {
      prompt: `${this.#asked.prompt}\n${prompt}`,
      intent,
      subjects: [...new Set([...this.#asked.subjects, ...subjects])],
    };
    return new GuidedTurn(this.#host, joined, this.#turn);
  }

  restart(): void {
    this.#outstanding = this.#asked.intent;
    this.#forcedSteps = 0;
  }

  /** Nothing more is forced. */
  release(): void {
    this.#outstanding = undefined;
  }

  /** Only the grammar changes, so the prompt stays as it is. */
  steer(request: GenerationRequest): GenerationRequest {
    const names = this.#outstanding === undefined ? [] : TOOLS[this.#outstanding];
    const plain = request.callable.map(withPlainArguments);
    const callable = plain.filter(({ name }) => names.includes(name));
    if (callable.length === 0 || request.toolChoice !== "auto" || this.#forcedSteps >= MOST_FORCED_STEPS) {
      return { ...request, callable: plain };
    }
    this.#forcedSteps += 1;
    return { ...request, callable, toolChoice: "required" };
  }

  async call(written: ResolvedCall, next: (call: ResolvedCall) => Promise<ToolOutput>): Promise<ToolOutput> {
    const call = await mendSlips(this.#host, written, this.#asked, this.#turn);
    const path = String(call.args.path);
    const current = () => peek(this.#host, path, this.#turn, Infinity) ?? "";
    const loss = allowsLoss(this.#asked.prompt) ? undefined : describeLoss(call, current);
    if (loss !== undefined) {
      return failedCall(loss);
    }
    const output = await next(call).catch((error: unknown) => {
      this.release();
      throw error;
    });
    const succeeded = output.ok !== false;
    const unfinished = succeeded ? await this.#unfinishedRename(call) : undefined;
    const wasRefused = output.error?.code === "refused";
    if (wasRefused || this.#outstanding === "run" || (settlesOrder(call, succeeded) && !unfinished)) {
      this.release();
    }
    const mended = call.args.path === written.args.path ? undefined : `[The path was taken to mean ${path}]`;
    return withWarnings(output, mended, unfinished);
  }

  /** A small model renames in one file and reports that it has done them all. */
  async #unfinishedRename({ tool, args: { old } }: ResolvedCall): Promise<string | undefined> {
    const isName = tool.spec.name === "edit" && typeof old === "string" && /^\w+$/.test(old);
    const { prompt } = this.#asked;
    if (!isName || !/\brename\b/i.test(prompt) || !holdsWord(prompt, old)) {
      return undefined;
    }
    const named = REACHES_FURTHER.test(prompt)
      ? []
      : filesByName(prompt, await findFiles(this.#host, this.#turn));
    const holders = await findFiles(this.#host, this.#turn, [old]);
    const users = holders
      .filter((path) => named.length === 0 || named.includes(path))
      .slice(0, MOST_LISTED_USERS);
    return users.length === 0
      ? undefined
      : `${old} is still in ${users.join(", ")}. Edit that next, with all set to true.`;
  }
}

/**
 * Whether a call may have been the user's order, carried out or found impossible. To force a further call then would
 * be to force a change that nobody asked for, so a command that is not known to be a mere look counts.
 */
function settlesOrder({ tool, args }: ResolvedCall, succeeded: boolean): boolean {
  if (tool.spec.name === "delete") {
    return true;
  }
  return effectsOf(tool, args).some((effect) =>
    effect.kind === "execute"
      ? CHANGES.test(effect.command) || (succeeded && !onlyLooks(effect.command))
      : succeeded && effect.kind !== "read",
  );
}

function onlyLooks(command: string): boolean {
  return command.split(/[;&|\n]/).every((part) => LOOKS.test(part));
}

function withPlainArguments(spec: ToolSpec): ToolSpec {
  const kept = ARGUMENTS[spec.name];
  if (kept === undefined) {
    return spec;
  }
  const plain = Object.entries(propertiesOf(spec.parameters)).filter(([name]) => kept.includes(name));
  return { ...spec, parameters: { ...spec.parameters, properties: Object.fromEntries(plain) } };
}

/** The call as it was meant. */
async function mendSlips(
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

function allowsLoss(prompt: string): boolean {
  return ALLOWS_LOSS.test(prompt) || NAMES_SKILL.test(prompt);
}

/** A small model that copies a block often stops part way, and would delete the rest. `current` is the file's text. */
function describeLoss({ tool, args }: ResolvedCall, current: () => string): string | undefined {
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
