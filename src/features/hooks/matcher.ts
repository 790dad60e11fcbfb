// Which hooks run for a call or an event, and which never could.
import { type FindTool, findToolName } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { catches, ruleOf, toolNameIn } from "../../agent/tool-rules.ts";
import { orUndefined } from "../../core/failure.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall } from "../../core/turn.ts";
import { readSmallText } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { type ClaudeCall, claudeNames } from "./claude-calls.ts";
import { type Hook, type HookEvent, describeHook, isToolEvent } from "./hook.ts";
import { namesIn, patternOf, rulesIn } from "./hooks-file.ts";

/** All that a matcher is ever tested against, where that is a closed list. */
const SUBJECTS: Partial<Record<HookEvent, string[]>> = {
  SessionStart: ["startup", "resume", "clear"],
  PreCompact: ["manual", "auto"],
  SessionEnd: ["exit", "clear", "prompt_input_exit", "other"],
};
/** Claude Code's variables that plank does not set. `CLAUDE_CODE_REMOTE` is unset there too. */
const UNSET_VARIABLE = /(?<=\$\{?)CLAUDE_(?!PROJECT_DIR\b|CODE_REMOTE\b)\w+/g;
const MOST_SCRIPT_BYTES = 100_000;

export function matches(matcher: string, subject: string, findTool: FindTool): boolean {
  if (matcher === "") {
    return true;
  }
  const names = namesIn(matcher);
  const isNamed = (name: string) =>
    name.toLowerCase() === subject.toLowerCase() ||
    findTool(name) === subject ||
    (name.startsWith("mcp__") && subject.startsWith(`${name}__`));
  if (names !== undefined) {
    return names.some(isNamed);
  }
  // An alias counts in a pattern too, as in `^(Grep|mcp__.*)$`.
  const spellings = [subject, ...wordsIn(matcher).filter((word) => findTool(word) === subject)];
  const whole = new RegExp(`^(?:${patternOf(matcher).source})$`, "i");
  return spellings.some((spelling) => whole.test(spelling));
}

function wordsIn(matcher: string): string[] {
  return matcher.split(/[|()^$]/).flatMap((part) => namesIn(part) ?? []);
}

/** Under `.claude/`, a regular expression may fit any part of a name. */
export function fits({ matcher, claude }: Hook, subject: string): boolean {
  const fitsPart = claude !== undefined && namesIn(matcher) === undefined && patternOf(matcher).test(subject);
  return fitsPart || matches(matcher, subject, () => undefined);
}

/**
 * The forms in which a hook is to see a call, a run for each: `"own"` is the call as plank has it.
 * A hook in `hooks.json` gets Claude Code's only where its matcher spells them so.
 */
export function formsFor(
  host: Host,
  hook: Hook,
  call: ResolvedCall,
  translated: ClaudeCall[],
  cwd: string,
): (ClaudeCall | "own")[] {
  const { matcher, condition } = hook;
  const own = { tool: call.tool.spec.name, effects: effectsOf(call.tool, call.args) };
  const isCaught = (rules: string[], use: typeof own) => catches(host, rules, { ...use, cwd });
  const meets = (use: typeof own) => condition === undefined || isCaught([condition], use);
  const rules = rulesOf(host, hook);
  const words = [...wordsIn(matcher), ...rules.map(toolNameIn)];
  const asClaude = translated.filter(
    ({ names }) => hook.claude ?? names.some((name) => words.includes(name)),
  );
  const isOwn = matches(matcher, own.tool, (written) => findToolName(written, host.tools));
  const due = asClaude.filter((use) => use.names.some((name) => fits(hook, name)) || isCaught(rules, use));
  if (hook.claude !== undefined || (due.length > 0 && !words.includes(own.tool))) {
    return due.filter(meets);
  }
  return (isOwn || isCaught(rules, own)) && meets(own) ? ["own"] : [];
}

/** `Bash(rm *)` is a rule. `bash(_stop|_status)` has the same shape, but fits a tool as it stands. */
function rulesOf(host: Host, hook: Hook): string[] {
  const isPattern = (matcher: string) =>
    matcher.startsWith("mcp__") || fitsATool(host, { ...hook, claude: undefined, matcher });
  return rulesIn(hook.matcher).filter((rule) => !isPattern(rule));
}

function fitsATool({ tools }: Host, hook: Hook): boolean {
  const findTool = (written: string) => findToolName(written, tools);
  return tools.some(
    ({ spec: { name } }) =>
      claudeNames(name).some((other) => fits(hook, other)) ||
      (hook.claude === undefined && matches(hook.matcher, name, findTool)),
  );
}

/** A guard that never runs, or never gets what it reads, would look alive. */
export function faultsOf(host: Host, hook: Hook): string[] {
  const { event, matcher, condition, command } = hook;
  const patterned = rulesOf(host, hook);
  const rules = isToolEvent(event) ? [...patterned, ...(condition === undefined ? [] : [condition])] : [];
  const isRule = (rule: string) => ruleOf(host, toolNameIn(rule)) !== undefined;
  // A server's tools are not known yet.
  const isLive = /mcp|__/i.test(matcher) || patterned.some(isRule) || fitsATool(host, hook);
  const subjects = SUBJECTS[event];
  const fitsAny = subjects?.some((subject) => fits(hook, subject));
  const idle = fitsAny
    ? (namesIn(matcher) ?? []).filter((name) => !subjects?.includes(name.toLowerCase()))
    : [];
  const unset = new Set(command.match(UNSET_VARIABLE)?.filter((name) => !(name in process.env)));
  return [
    isToolEvent(event) && !isLive ? "No tool in use fits the matcher of" : [],
    fitsAny === false ? `Only ${subjects?.join(", ")} can occur, so nothing fits the matcher of` : [],
    idle.map((name) => `${name} does not occur in plank, so it never runs`),
    rules
      .filter((rule) => isLive && ruleOf(host, rule) === undefined)
      .map((rule) =>
        isRule(rule)
          ? `plank cannot read the pattern in ${rule}, so every call of that tool runs`
          : `${rule} names no tool in use, so it never runs`,
      ),
    isToolEvent(event) && hook.claude === undefined ? staleNames(host, hook) : [],
    [...unset].map((name) => `plank does not set $${name}, which is read by`),
  ]
    .flat()
    .map((fault) => `${fault} the hook ${describeHook(hook)}`);
}

/** A hook in `hooks.json` whose matcher says `Bash` gets that name, so a test for "bash" in it is never true. */
function staleNames(host: Host, hook: Hook): string[] {
  const words = [...wordsIn(hook.matcher), ...rulesOf(host, hook).map(toolNameIn)];
  const renamed = host.tools.flatMap(({ spec: { name } }) => {
    const given = claudeNames(name).find((other) => words.includes(other));
    return given === undefined || words.includes(name) ? [] : { name, given };
  });
  const code = renamed.length > 0 ? codeOf(hook, host.projectRoot) : "";
  // In quotes, after `=`, or as an arm of `case`.
  const testsFor = (name: string) =>
    new RegExp(`(["'])${name}\\\\?\\1|= +${name}\\b|\\b${name}[|)]`).test(code);
  return renamed
    .filter(({ name, given }) => code.includes("tool_name") && testsFor(name) && !testsFor(given))
    .map(
      ({ name, given }) => `tool_name is "${given}", as the matcher spells it, but "${name}" is tested by`,
    );
}

/** The command, and the scripts that it names. */
function codeOf({ command }: Hook, projectRoot: string): string {
  const words = command
    .replaceAll(/["']/g, "")
    .split(/[\s;&|<>]+/)
    .map((word) => word.replace(/^\$\{?HOME\}?/, "~").replace(/^\$\{?\w+_PROJECT_DIR\}?/, "."));
  const read = (word: string) => readSmallText(realPath(projectRoot, word), MOST_SCRIPT_BYTES);
  return [command, ...words.map((word) => orUndefined(() => read(word)))].join("\n");
}
