import type { Place } from "../config/configured.ts";
import { matchesWildcard } from "../core/wildcard.ts";
import { isWithin } from "../core/within.ts";
import { inMainCheckout } from "../core/worktree.ts";
import { realUserHome } from "../platform/paths.ts";
import type { Action, FileAction } from "./action.ts";
import { matchesCommand, matchesReordered } from "./command-pattern.ts";
import { type Rule, matchesHost, plainSpaces } from "./rules.ts";
import { type Reading, analyseCommand } from "./shell-analysis.ts";

/** What path patterns are relative to. A file in a worktree also counts as its twin in the main checkout. */
export interface Anchors {
  projectRoot: string;
  cwd: string;
  userHome: string;
}

export function anchorsOf({ projectRoot, launch, cwd }: Place): Anchors {
  return { projectRoot: inMainCheckout(projectRoot), cwd: launch?.from ?? cwd, userHome: realUserHome() };
}

/** A rule that names one of these covers the effect, whichever tool has it. */
const NAMES_OF_EFFECT: Record<Action["kind"], string[]> = {
  read: ["read"],
  write: ["write", "edit"],
  delete: ["write", "edit", "delete"],
  memory: ["write", "edit"],
  execute: ["bash"],
  network: [],
  unknown: [],
};

/** `maybe`: the command is put together as it runs, and could turn out to be one that the rule names. */
interface Restriction {
  rule: Rule;
  maybe: boolean;
}

/** The deny or ask rule that catches an action. A doubtful case counts as caught. */
export function findRestriction(
  rules: Rule[],
  tool: string,
  action: Action,
  anchors: Anchors,
): Restriction | undefined {
  const relevant = rules.filter((rule) => applies(rule, tool, action));
  const readings =
    action.kind === "execute" && relevant.length > 0 ? analyseCommand(action.command).readings : [];
  const certain = relevant.find(
    ({ pattern }) => pattern === undefined || catches(pattern, action, readings, anchors),
  );
  const rule =
    certain ?? relevant.find(({ pattern = "" }) => readings.some((reading) => couldBe(pattern, reading)));
  return rule && { rule, maybe: certain === undefined };
}

/** Whether allow rules cover all of an action. A doubtful case does not count. */
export function isAllowed(rules: Rule[], tool: string, action: Action, anchors: Anchors): boolean {
  const relevant = rules.filter((rule) => applies(rule, tool, action));
  const patterns = relevant.flatMap(({ pattern }) => pattern ?? []);
  if (action.kind === "execute" && relevant.length > 0) {
    const { written } = analyseCommand(action.command);
    const covered = (text: string) => patterns.some((pattern) => matchesCommand(pattern, text));
    return patterns.length < relevant.length || (written !== undefined && written.every(covered));
  }
  return patterns.length < relevant.length || patterns.some((pattern) => covers(pattern, action, anchors));
}

/** Whether an allow rule fits one command of a line, as it reads without its wrappers and quotes. */
export function allowsCommand(rules: Rule[], tool: string, command: string): boolean {
  const relevant = rules.filter((rule) => applies(rule, tool, { kind: "execute", command }));
  return relevant.some(({ pattern = "*" }) => matchesCommand(pattern, command));
}

function namesTool(rule: Rule, tool: string): boolean {
  return matchesWildcard(rule.tool, tool.toLowerCase());
}

function applies(rule: Rule, tool: string, { kind }: Action): boolean {
  return namesTool(rule, tool) || NAMES_OF_EFFECT[kind].includes(rule.tool);
}

function covers(pattern: string, action: Action, { projectRoot, userHome }: Anchors): boolean {
  if ("path" in action) {
    return [action.path, inMainCheckout(action.path)].some((path) => {
      const anchored = /^~?\//.test(pattern) || isWithin(projectRoot, path);
      return (
        anchored && matchesPath(pattern, plainSpaces(path), plainSpaces(projectRoot), plainSpaces(userHome))
      );
    });
  }
  return action.kind === "network" && matchesHost(pattern, action.host);
}

function catches(pattern: string, action: Action, readings: Reading[], anchors: Anchors): boolean {
  if ("path" in action) {
    return catchesPath(pattern, action, anchors);
  }
  if (action.kind === "network") {
    return matchesHost(pattern, action.host);
  }
  return readings.some(
    ({ text, words }) =>
      matchesCommand(pattern, text) || (words !== undefined && matchesReordered(pattern, words)),
  );
}

/** By either name of a link, in any case, from the project or the working directory. `/x` may mean the project's `x`. */
function catchesPath(
  pattern: string,
  { path, named }: FileAction,
  { projectRoot, cwd, userHome }: Anchors,
): boolean {
  const fold = (text: string) => plainSpaces(text).normalize().toLowerCase();
  const patterns = pattern.startsWith("/") ? [pattern, `.${pattern}`] : [pattern];
  return [...new Set([path, named, inMainCheckout(path), inMainCheckout(named)])].some((candidate) =>
    [...new Set([projectRoot, cwd])].some((base) =>
      patterns.some((form) => matchesPath(fold(form), fold(candidate), fold(base), fold(userHome))),
    ),
  );
}

/** As in `.gitignore`: a pattern without a slash fits a name at any depth, and a folder stands for all it holds. */
function matchesPath(pattern: string, path: string, projectRoot: string, userHome: string): boolean {
  const [, opening = "", body = ""] = /^(~\/|\/+|\.\/|)(.*?)(?:\/\*\*|\/)?$/s.exec(pattern) ?? [];
  const floats = opening === "" && (body.startsWith("**") || !pattern.replace(/\/$/, "").includes("/"));
  const outside = opening.startsWith("/") || (floats && !isWithin(projectRoot, path));
  const base = opening === "~/" ? userHome : outside ? "/" : projectRoot;
  if (!isWithin(base, path)) {
    return false;
  }
  const glob = new Bun.Glob(floats ? `**/${body}` : body.replace(/^!/, "\\!"));
  const parts = path.slice(base.length).split("/").filter(Boolean);
  const folders = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
  return ["", ".", "**"].includes(body) || folders.some((folder) => folder === body || glob.match(folder));
}

function couldBe(pattern: string, { certain }: Reading): boolean {
  const [opening = ""] = pattern.split("*");
  return certain !== undefined && opening.startsWith(certain);
}
