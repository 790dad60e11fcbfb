import { Failure, describeError, orUndefined } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import { foldName, nearestWord, quoteWord } from "../../core/text.ts";
import { EVENTS, type Hook, type HookEvent, isToolEvent } from "./hook.ts";

const DEFAULT_TIMEOUT_SECONDS = 60;
/** Claude Code's own, where they are not ours. */
const CLAUDE_TIMEOUT_SECONDS: Partial<Record<HookEvent, number>> = { UserPromptSubmit: 30, SessionEnd: 60 };
const USUAL_CLAUDE_TIMEOUT_SECONDS = 600;
const MOST_COMMAND_BYTES = 100_000;
const KEYS = "matcher hooks type command args if timeout failclosed onfailure async shell".split(" ");
/** Labels for people, and other programs' keys that change nothing about what runs. */
const HARMLESS = /^(?:name|description|statusmessage|once|version|\$?comment|\/\/.*|#.*)$/;

const LIST_OF_NAMES = /^[\w\s,|-]+$/;
/** An alternative such as `Bash(rm *)`. */
const RULE = /(?<=^|[|,])\s*(\w+\s*\((?:[^()]|\([^()]*\))*\))\s*(?=$|[|,])/g;
const PROJECT_DIR = "${CLAUDE_PROJECT_DIR}";

interface ParsedHooks {
  hooks: Hook[];
  problems: string[];
}

type Origin = Pick<Hook, "event" | "claude">;

/** `entries` are the file's events in the order written, a repeated one too. A bad hook costs only itself. */
export function parseHooks(
  entries: { name: string; value: unknown }[],
  claude?: Hook["claude"],
): ParsedHooks {
  const parsed: ParsedHooks = { hooks: [], problems: [] };
  for (const { name, value } of entries) {
    const written = name.replace(/^hooks\./i, "");
    const event = EVENTS.find((candidate) => foldName(candidate) === foldName(written));
    if (event !== undefined) {
      collect(parsed, { event, claude }, value, new Map(), event);
    } else if (!HARMLESS.test(foldName(written))) {
      const nearest = nearestWord(written, [...EVENTS]);
      const advice = nearest ? `did you mean ${nearest}?` : `the events are ${EVENTS.join(", ")}`;
      parsed.problems.push(`${written} is skipped: it is not an event that plank has (${advice})`);
    }
  }
  return parsed;
}

/** People leave out a list or a level, so any nesting is taken, and a hook inherits from its group. */
function collect(
  parsed: ParsedHooks,
  origin: Origin,
  value: unknown,
  group: Map<string, unknown>,
  place: string,
): void {
  if (Array.isArray(value)) {
    value.forEach((item, index) => collect(parsed, origin, item, group, `${place}[${index}]`));
    return;
  }
  try {
    const own = fieldsOf(value, (problem) => parsed.problems.push(`${place}: ${problem}`));
    const fields = new Map([...group, ...own]);
    fields.delete("hooks");
    if (own.has("command") || !own.has("hooks")) {
      parsed.hooks.push(hookOf(origin, fields));
    }
    if (own.has("hooks")) {
      collect(parsed, origin, own.get("hooks"), fields, `${place}.hooks`);
    }
  } catch (error) {
    parsed.problems.push(`${place} is skipped: ${describeError(error)}`);
  }
}

function fieldsOf(value: unknown, warn: (problem: string) => void): Map<string, unknown> {
  if (typeof value === "string") {
    return new Map([["command", value]]);
  }
  if (!isJsonObject(value)) {
    throw new Failure('expected an object such as {"type": "command", "command": "…"}');
  }
  // A hook of another type is skipped whole, so its keys need no mention.
  const keys = (value.type ?? "command") === "command" ? Object.keys(value) : [];
  for (const key of keys.filter((name) => !KEYS.includes(foldName(name)) && !HARMLESS.test(foldName(name)))) {
    const nearest = nearestWord(key, KEYS);
    warn(`the key ${key} is ignored${nearest ? ` (did you mean ${nearest}?)` : ""}`);
  }
  return new Map(Object.entries(value).map(([key, field]) => [foldName(key), field]));
}

function hookOf({ event, claude }: Origin, fields: Map<string, unknown>): Hook {
  const type = fields.get("type") ?? "command";
  if (typeof type !== "string" || foldName(type) !== "command") {
    throw new Failure(`its type is ${JSON.stringify(type)}, expected "command"`);
  }
  const condition = fields.get("if") ?? undefined;
  if (condition !== undefined && (typeof condition !== "string" || !isToolEvent(event))) {
    throw new Failure('"if" takes one rule, such as "Bash(git *)", and only at the events of a tool call');
  }
  const usualSeconds = claude
    ? (CLAUDE_TIMEOUT_SECONDS[event] ?? USUAL_CLAUDE_TIMEOUT_SECONDS)
    : DEFAULT_TIMEOUT_SECONDS;
  const isOn = (key: string) => switchOf(key, fields.get(foldName(key)) ?? false);
  // The model cannot repair a hook, so it is not sent back for one that fails.
  const blocks = blocksOnFailure(fields.get("onfailure") ?? "continue") && !event.endsWith("Stop");
  // plank would exit before a `SessionEnd` in the background had run.
  const background = (isOn("async") || isOn("asyncRewake")) && event !== "SessionEnd";
  return {
    event,
    claude,
    command: commandOf(fields),
    matcher: matcherOf(fields.get("matcher") ?? ""),
    condition: condition?.trim() || undefined,
    timeoutSeconds: secondsOf(fields.get("timeout") ?? usualSeconds),
    failClosed: isOn("failClosed") || blocks,
    background: background || undefined,
  };
}

function commandOf(fields: Map<string, unknown>): string {
  const written = fields.get("command");
  const args = fields.get("args") ?? undefined;
  const shell = fields.get("shell") ?? "bash";
  if (typeof written !== "string" || written.trim() === "") {
    throw new Failure('it needs a "command", as one text');
  }
  if (args === undefined && shell !== "bash") {
    throw new Failure(`its shell is ${JSON.stringify(shell)}, expected "bash"`);
  }
  if (args !== undefined && (!Array.isArray(args) || args.some((word) => typeof word === "object"))) {
    throw new Failure("its args must be a list of texts");
  }
  const command = args === undefined ? written : [written, ...args.map(String)].map(literally).join(" ");
  if (command.includes("\0") || Buffer.byteLength(command) > MOST_COMMAND_BYTES) {
    throw new Failure("its command holds a NUL character, or is longer than 100 kB");
  }
  return command;
}

/** With `args`, the shell must read nothing in a word but the project's placeholder. */
function literally(word: string): string {
  const parts = word.split(PROJECT_DIR).map((part) => part && quoteWord(part));
  return parts.join(`"${PROJECT_DIR}"`) || "''";
}

function blocksOnFailure(value: unknown): boolean {
  if (value !== "block" && value !== "continue") {
    throw new Failure(`onFailure is ${JSON.stringify(value)}, expected "block" or "continue"`);
  }
  return value === "block";
}

function matcherOf(value: unknown): string {
  const parts = [value].flat();
  if (!parts.every((part) => typeof part === "string")) {
    throw new Failure(`its matcher is ${JSON.stringify(value)}, expected text such as "bash|edit"`);
  }
  const matcher = parts.join("|").trim();
  try {
    patternOf(matcher);
  } catch {
    throw new Failure(`its matcher ${JSON.stringify(matcher)} is not a regular expression`);
  }
  return matcher;
}

function secondsOf(value: unknown): number {
  const seconds = typeof value === "string" ? Number(value.replace(/s\s*$/, "")) : value;
  if (typeof seconds !== "number" || !(seconds > 0)) {
    throw new Failure(`its timeout is ${JSON.stringify(value)}, expected a number of seconds above 0`);
  }
  return seconds;
}

function switchOf(key: string, value: unknown): boolean {
  const text = JSON.stringify(value).toLowerCase().replaceAll('"', "");
  if (text !== "true" && text !== "false") {
    throw new Failure(`${key} is ${text}, expected true or false`);
  }
  return text === "true";
}

/** The names in a matcher that is only a list, such as `bash|edit` or `Bash, Edit`. */
export function namesIn(matcher: string): string[] | undefined {
  return LIST_OF_NAMES.test(matcher) ? matcher.split(/[\s,|]+/).filter(Boolean) : undefined;
}

export function rulesIn(matcher: string): string[] {
  return [...matcher.matchAll(RULE)].map(([, rule = ""]) => rule);
}

/** Throws if the matcher is not a regular expression. A `*` after a name means "anything", as people expect. */
export function patternOf(matcher: string): RegExp {
  const compile = (text: string) =>
    new RegExp(text.replaceAll(/(?<!\\.?|[.)\]])\*/g, ".*").replaceAll(/\s*\|\s*/g, "|"));
  // A rule such as `Bash(g++ *)` need not be one.
  return orUndefined(() => compile(matcher)) ?? compile(matcher.replaceAll(RULE, "(?!)"));
}
