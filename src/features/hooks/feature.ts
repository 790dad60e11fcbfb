import { join } from "node:path";
import { listingCommand } from "../../agent/commands.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { projectFolder } from "../../config/layers.ts";
import type { Trust } from "../../config/trust.ts";
import { describeError } from "../../core/failure.ts";
import { reveal } from "../../core/sanitize.ts";
import type { Turn } from "../../core/turn.ts";
import { type Hook, describeHook } from "./hook.ts";

/** One `hooks.json`, as it was when plank started. */
interface HookFile {
  path: string;
  hooks: Hook[];
  problems: string[];
  trusted: boolean;
}

export interface Hooks extends Feature {
  /** Sees a whole prompt of the user's before anything is appended for it, and throws if a hook refuses it. */
  screenPrompt(prompt: string, turn: Turn): Promise<void>;
  /** `instruction` is undefined unless the user asked for the summary. */
  beforeCompaction: (turn: Turn, instruction: string | undefined) => Promise<void>;
}

/** The files are read once, so nothing that the model writes later can become a hook of this run. */
export async function hooksFeature(host: Host): Promise<Hooks> {
  const folder = projectFolder(host.home, host.projectRoot);
  const files = [
    await readHookFile(host.home, async () => true),
    ...(folder === undefined ? [] : [await readHookFile(folder, host.trust)]),
  ];
  for (const { path, problems, trusted } of files) {
    problems.forEach(host.warn);
    if (!trusted) {
      host.warn(`${path}: its hooks are ignored until you trust this file, or pass --trust-project`);
    }
  }
  const hooks = files.flatMap((file) => (file.trusted ? file.hooks : []));
  const list = () => files.map(describeFile).join("\n");
  const advice = "Edit hooks.json, then start plank again.";
  const commands = [listingCommand("hooks", "List the hooks", advice, list)];
  if (hooks.length === 0) {
    return { commands, async screenPrompt() {}, async beforeCompaction() {} };
  }
  const { HookEvents } = await import("./events.ts");
  return Object.assign(new HookEvents(host, hooks), { commands });
}

async function readHookFile(folder: string, trust: Trust): Promise<HookFile> {
  const path = join(folder, "hooks.json");
  const empty = { path, hooks: [], problems: [], trusted: true };
  try {
    const { root, text } = readJsonDocument(path);
    if (root === undefined) {
      return empty;
    }
    const { parseHooks } = await import("./hooks-file.ts");
    const { hooks, problems } = parseHooks(entriesOf(root, (name) => name.toLowerCase() !== "hooks"));
    const effects = hooks.map((hook) => `run at ${reveal(describeHook(hook)).replaceAll("\n", "^J")}`);
    const trusted = hooks.length === 0 || (await trust({ path, content: text, effects }));
    return { path, hooks, trusted, problems: problems.map((problem) => `${path}: ${problem}`) };
  } catch (error) {
    return { ...empty, problems: [`${describeError(error)}; none of its hooks will run`] };
  }
}

function describeFile({ path, hooks, problems, trusted }: HookFile): string {
  const lines = [...hooks.map((hook) => `${describeHook(hook)} [${hook.timeoutSeconds} s]`), ...problems];
  const heading = trusted ? path : `${path} (not trusted, so these do not run)`;
  return [heading, ...(lines.length > 0 ? lines : ["No hooks."])].join("\n  ");
}
