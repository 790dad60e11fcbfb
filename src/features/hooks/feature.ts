import { existsSync } from "node:fs";
import { join } from "node:path";
import { listingCommand } from "../../agent/commands.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { claudeFolders } from "../../config/claude-folders.ts";
import { entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { projectFolder } from "../../config/layers.ts";
import type { Trust } from "../../config/trust.ts";
import { describeError } from "../../core/failure.ts";
import type { Turn } from "../../core/turn.ts";
import type { Undo } from "../undo/feature.ts";
import { type HookFile, UNTRUSTED, describeHook, effectsOf } from "./hook.ts";

export interface Hooks extends Feature {
  /** Sees a whole prompt of the user's before anything is appended for it, and throws if a hook refuses it. */
  screenPrompt(prompt: string, turn: Turn): Promise<void>;
  /** `instruction` is undefined unless the user asked for the summary. */
  beforeCompaction: (turn: Turn, instruction: string | undefined) => Promise<void>;
}

/** The files are read once, so nothing that the model writes later can become a hook of this run. */
export async function hooksFeature(host: Host, isPlanning: () => boolean, undo: Undo): Promise<Hooks> {
  const folder = projectFolder(host.home, host.projectRoot);
  const files = [
    await readHookFile(host.home, async () => true),
    ...(folder === undefined ? [] : [await readHookFile(folder, host.trust)]),
    ...(await readClaudeFiles(host)),
  ];
  for (const { path, problems, held } of files) {
    problems.forEach(host.warn);
    if (held !== undefined) {
      host.warn(`${path}: its hooks are ignored ${held}`);
    }
  }
  const hooks = files.flatMap((file) => (file.held === undefined ? file.hooks : []));
  const list = () => files.map(describeFile).join("\n");
  const advice = "Edit hooks.json, then start plank again.";
  const commands = [listingCommand("hooks", "List the hooks", advice, list)];
  if (hooks.length === 0) {
    return { commands, async screenPrompt() {}, async beforeCompaction() {} };
  }
  const { HookEvents } = await import("./events.ts");
  return Object.assign(new HookEvents(host, hooks, isPlanning, undo), { commands });
}

async function readClaudeFiles(host: Host): Promise<HookFile[]> {
  const found = (host.settings["hooks.claude"] === false ? [] : claudeFolders(host))
    .flatMap((folder) => ["settings.json", "settings.local.json"].map((name) => ({ ...folder, name })))
    .filter(({ path, name }) => existsSync(join(path, name)));
  return found.length > 0 ? (await import("./claude-settings.ts")).readClaudeHooks(host, found) : [];
}

async function readHookFile(folder: string, trust: Trust): Promise<HookFile> {
  const path = join(folder, "hooks.json");
  const empty = { path, hooks: [], problems: [] };
  try {
    const { root, text } = readJsonDocument(path);
    if (root === undefined) {
      return empty;
    }
    const { parseHooks } = await import("./hooks-file.ts");
    const { hooks, problems } = parseHooks(entriesOf(root, (name) => name.toLowerCase() !== "hooks"));
    const trusted = hooks.length === 0 || (await trust({ path, content: text, effects: effectsOf(hooks) }));
    const held = trusted ? undefined : UNTRUSTED;
    return { path, hooks, held, problems: problems.map((problem) => `${path}: ${problem}`) };
  } catch (error) {
    return { ...empty, problems: [`${describeError(error)}; none of its hooks will run`] };
  }
}

function describeFile({ path, hooks, problems, held }: HookFile): string {
  const lines = [...hooks.map((hook) => `${describeHook(hook)} [${hook.timeoutSeconds} s]`), ...problems];
  const heading = held === undefined ? path : `${path} (not trusted, so these do not run ${held})`;
  return [heading, ...(lines.length > 0 ? lines : ["No hooks."])].join("\n  ");
}
