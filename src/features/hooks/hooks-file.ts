import type { FindTool } from "../../agent/arguments/tool-names.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import { foldName, nearestWord } from "../../core/text.ts";
import { EVENTS, type Hook, type HookEvent } from "./hook.ts";

const DEFAULT_TIMEOUT_SECONDS = 60;
const MOST_COMMAND_BYTES = 100_000;
const KEYS = ["matcher", "hooks", "type", "command", "timeout", "failclosed"];
/** Labels for people, and other programs' keys that change nothing about what runs. */
const HARMLESS = /^(?:name|description|statusmessage|version|\$?comment|\/\/.*|#.*)$/;

const LIST_OF_NAMES = /^[\w\s,|-]+$/;

interface ParsedHooks {
  hooks: Hook[];
  problems: string[];
}

/** `entries` are the file's events in the order written, a repeated one too. A bad hook costs only itself. */
export function parseHooks(entries: { name: string; value: unknown }[]): ParsedHooks {
  const parsed: ParsedHooks = { hooks: [], problems: [] };
  for (const { name, value } of entries) {
    const written = name.replace(/^hooks\./i, "");
    const event = EVENTS.find((candidate) => foldName(candidate) === foldName(written));
    if (event !== undefined) {
      collect(parsed, event, value, new Map(), event);
    } else if (!HARMLESS.test(foldName(written))) {
      const nearest = nearestWord(written, [...EVENTS]);
      const advice = nearest ? `did you mean ${nearest}?` : `the events are ${EVENTS.join(", ")}`;
      parsed.problems.push(`${written} is skipped: it is not an event (${advice})`);
    }
  }
  return parsed;
}

/** People leave out a list or a level, so any nesting is taken, and a hook inherits from its group. */
function collect(
  parsed: ParsedHooks,
  event: HookEvent,
  value: unknown,
  group: Map<string, unknown>,
  place: string,
): void {
  if (Array.isArray(value)) {
    value.forEach((item, index) => collect(parsed, event, item, group, `${place}[${index}]`));
    return;
  }
  try {
    const own = fieldsOf(value, (problem) => parsed.problems.push(`${place}: ${problem}`));
    const fields = new Map([...group, ...own]);
    fields.delete("hooks");
    if (own.has("command") || !own.has("hooks")) {
      parsed.hooks.push(hookOf(event, fields));
    }
    if (own.has("hooks")) {
      collect(parsed, event, own.get("hooks"), fields, `${place}.hooks`);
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
  for (const key of Object.keys(value).filter(
    (name) => !KEYS.includes(foldName(name)) && !HARMLESS.test(foldName(name)),
  )) {
    const nearest = nearestWord(key, KEYS);
    warn(`the key ${key} is ignored${nearest ? ` (did you mean ${nearest}?)` : ""}`);
  }
  return new Map(Object.entries(value).map(([key, field]) => [foldName(key), field]));
}

function hookOf(event: HookEvent, fields: Map<string, unknown>): Hook {
  const type = fields.get("type") ?? "command";
  const command = fields.get("command");
  if (typeof type !== "string" || foldName(type) !== "command") {
    throw new Failure(`its type is ${JSON.stringify(type)}, expected "command"`);
  }
  if (typeof command !== "string" || command.trim() === "") {
    throw new Failure('it needs a "command", as one text');
  }
  if (command.includes("\0") || Buffer.byteLength(command) > MOST_COMMAND_BYTES) {
    throw new Failure("its command holds a NUL character, or is longer than 100 kB");
  }
  return {
    event,
    matcher: matcherOf(fields.get("matcher") ?? ""),
    command,
    timeoutSeconds: secondsOf(fields.get("timeout") ?? DEFAULT_TIMEOUT_SECONDS),
    failClosed: switchOf(fields.get("failclosed") ?? false),
  };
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

function switchOf(value: unknown): boolean {
  const text = JSON.stringify(value).toLowerCase().replaceAll('"', "");
  if (text !== "true" && text !== "false") {
    throw new Failure(`failClosed is ${text}, expected true or false`);
  }
  return text === "true";
}

/** The names in a matcher that is only a list, such as `bash|edit` or `Bash, Edit`. */
export function namesIn(matcher: string): string[] | undefined {
  return LIST_OF_NAMES.test(matcher) ? matcher.split(/[\s,|]+/).filter(Boolean) : undefined;
}

/** Throws if the matcher is not a regular expression. A `*` after a name means "anything", as people expect. */
function patternOf(matcher: string): RegExp {
  const source = matcher.replaceAll(/(?<!\\.?|[.)\]])\*/g, ".*").replaceAll(/\s*\|\s*/g, "|");
  return new RegExp(`^(?:${new RegExp(source).source})$`, "i");
}

export function matches(matcher: string, subject: string, findTool: FindTool): boolean {
  if (matcher === "") {
    return true;
  }
  const names = namesIn(matcher);
  const words = names ?? matcher.split(/[|()^$]/).flatMap((part) => namesIn(part) ?? []);
  const isNamed = (name: string) =>
    name.toLowerCase() === subject.toLowerCase() ||
    findTool(name) === subject ||
    (name.startsWith("mcp__") && subject.startsWith(`${name}__`));
  if (names !== undefined) {
    return names.some(isNamed);
  }
  // An alias counts in a pattern too, as in `^(Grep|mcp__.*)$`.
  const spellings = [subject, ...words.filter((word) => findTool(word) === subject)];
  return spellings.some((spelling) => patternOf(matcher).test(spelling));
}
