import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { PolicyGate } from "../agent/gate.ts";
import type { Safety } from "../agent/host.ts";
import type { Configured } from "../config/configured.ts";
import { ANSWERED, saveSetting, setSetting } from "../config/store.ts";
import type { Boundary } from "../core/boundary.ts";
import { describeError } from "../core/failure.ts";
import type { Effect } from "../core/tool.ts";
import { inMainCheckout, worktreeAt } from "../core/worktree.ts";
import { expandHome, realPath } from "../platform/paths.ts";
import type { Action } from "./action.ts";
import { describePolicy, sandboxCommand } from "./command.ts";
import { HOME_GRANT, type Policy, WEB_CONSENT } from "./decide.ts";
import { parseRules } from "./rules.ts";
import { CommandSandbox } from "./sandbox/command-sandbox.ts";
import { type SandboxSettings, loadSandboxSettings } from "./sandbox/config-file.ts";
import { landlock } from "./sandbox/landlock.ts";
import { findBoundary, worktreeBoundary } from "./sandbox/roots.ts";
import { seatbelt } from "./sandbox/seatbelt.ts";

export async function wireSafety(
  configured: Configured,
  planning = () => false,
  folder = () => configured.cwd,
): Promise<Safety> {
  const { settings, person, projectRoot, home } = configured;
  const origin = configured.launch?.from ?? configured.cwd;
  const warn = (text: string) => configured.emit({ type: "notice", level: "warning", text });
  const file = loadSandboxSettings(home, projectRoot);
  applySandboxSwitch(configured, file);
  const permissions = watchPermissions(configured, warn);
  file.warnings.forEach(warn);

  let found: Boundary | undefined;
  const boundary = (cwd = folder()) => {
    found ??= announced(findBoundary(origin, home, file.writablePaths), origin, configured, warn);
    const worktree = worktreeAt(cwd);
    const moved = worktree && worktreeBoundary(found, worktree, sharedFolders(configured));
    // A folder that plank was started in may only look like a worktree.
    if (moved === undefined || (cwd === origin && moved.git === undefined)) {
      return found;
    }
    return cwd === origin ? { ...moved, workspace: found.workspace } : moved;
  };
  const backend = process.platform === "darwin" ? seatbelt : landlock(home);
  const enabled = () => settings["safety.sandbox"];
  const sandbox = new CommandSandbox({ ...file, backend, boundary, enabled, warn });
  const approved = new Set<string>();
  const policy = (cwd?: string): Policy => ({
    mode: settings["safety.approve"],
    planning: planning(),
    webNeedsConsent: !settings["web.consent"],
    confined: enabled(),
    sandboxFault: (command) => (sandbox.excludes(command) ? undefined : sandbox.fault()),
    boundary: boundary(cwd),
    anchors: { projectRoot: inMainCheckout(projectRoot), cwd: origin, userHome: boundary(cwd).userHome },
    approved,
    ...permissions(),
  });
  const gate = new PolicyGate({
    person,
    policy,
    resolve: resolveEffect,
    async remember({ key }, answer) {
      if (key === HOME_GRANT) {
        boundary().grants.push(boundary().plankHome);
      } else if (key === WEB_CONSENT && answer === "always") {
        await saveWebConsent(configured);
      } else {
        approved.add(key);
      }
    },
  });
  const describeRules = () =>
    describePolicy(policy(), { ...file, state: sandbox.describe(), exists: existsSync });
  const commands = [sandboxCommand(folder, boundary, describeRules)];
  return { gate, sandbox, describeRules, features: [{ commands }] };
}

/** The linked folders that commands may write to. A project can ask for the links, but not for that. */
function sharedFolders({ settings, origins }: Configured): string[] {
  return origins["worktree.symlinkDirectories"]?.kind === "project"
    ? []
    : settings["worktree.symlinkDirectories"];
}

/** `enabled` in `sandbox.json` is another way to write `safety.sandbox`. A flag or variable overrides both. */
function applySandboxSwitch(configured: Configured, { required, enabled, origin }: SandboxSettings): void {
  const setBy = configured.origins["safety.sandbox"]?.kind;
  if (setBy === undefined ? required || enabled === false : required && setBy === "user") {
    setSetting(configured, "safety.sandbox", required, origin);
  }
}

/** The consent holds for this run even if it cannot be saved. */
async function saveWebConsent(configured: Configured): Promise<void> {
  setSetting(configured, "web.consent", true, ANSWERED);
  try {
    const file = await saveSetting(configured, "web.consent", true);
    const text = `Saved web.consent in ${file}. To be asked again: /config web.consent false`;
    configured.emit({ type: "notice", text });
  } catch (error) {
    configured.emit({ type: "notice", level: "warning", text: describeError(error) });
  }
}

/** Parses the rules now, and again whenever `/config` has changed them. */
function watchPermissions(
  configured: Configured,
  warn: (text: string) => void,
): () => Pick<Policy, "rules" | "doubts"> {
  const { settings, origins } = configured;
  const lists = () => ({
    allow: settings["permissions.allow"],
    ask: settings["permissions.ask"],
    deny: settings["permissions.deny"],
  });
  let parsedFrom = lists();
  let parsed = parseRules(parsedFrom);
  const current = () => {
    if (!Bun.deepEquals(parsedFrom, lists())) {
      parsedFrom = lists();
      parsed = parseRules(parsedFrom);
    }
    const unreadable = parsed.problems.filter(({ list }) => list !== "allow").map(({ text }) => text);
    return { rules: parsed.rules, doubts: [...configured.doubts, ...unreadable] };
  };
  for (const { list, text } of parsed.problems) {
    warn(`${origins[`permissions.${list}`]?.name}: ${text}`);
  }
  if (current().doubts.length > 0) {
    warn("A permission rule may be missing, so every call needs approval until that is fixed.");
  }
  return current;
}

function announced(
  boundary: Boundary,
  cwd: string,
  { settings }: Configured,
  warn: (text: string) => void,
): Boundary {
  if (settings["safety.sandbox"] && boundary.workspace === undefined) {
    warn(
      `${cwd} is too wide to be a workspace, so the model cannot write in it. Start plank in a project's folder.`,
    );
  } else if (settings["safety.sandbox"] && boundary.workspace === boundary.userHome) {
    warn(
      "The workspace is your home folder: its hidden entries stay closed, and commands cannot add entries to it.",
    );
  }
  return boundary;
}

export function resolveEffect(effect: Effect, cwd: string): Action[] {
  if (!("path" in effect)) {
    return [effect];
  }
  const { kind } = effect;
  const given = expandHome(effect.path);
  const named = resolve(cwd, given);
  const path =
    kind === "delete" ? join(realPath(cwd, dirname(given)), basename(given)) : realPath(cwd, given);
  // The result or the preview of a change can quote the file.
  const shown: Action[] = kind !== "read" && existsSync(path) ? [{ kind: "read", path, named }] : [];
  return [{ kind, path, named }, ...shown];
}
