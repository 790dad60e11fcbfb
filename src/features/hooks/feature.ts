import { join } from "node:path";
import { findToolSpec } from "../../agent/arguments/tool-names.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { projectFolder } from "../../config/layers.ts";
import type { Trust } from "../../config/trust.ts";
import { describeError } from "../../core/failure.ts";
import { reveal } from "../../core/sanitize.ts";
import type { Turn } from "../../core/turn.ts";
import { JobTable } from "../shell/job-table.ts";
import { type Hook, type HookFile, describeHook, hooksCommand } from "./hook.ts";

const MOST_LOGGED_BYTES = 1_000_000;

export interface Hooks {
  features: Feature[];
  /** Sees a whole prompt of the user's before anything is appended for it, and throws if a hook refuses it. */
  screenPrompt(prompt: string, turn: Turn): Promise<void>;
  /** `instruction` is undefined unless the user asked for the summary. */
  beforeCompaction: (turn: Turn, instruction: string | undefined) => Promise<void>;
}

/** The files are read once, so nothing that the model writes later can become a hook of this run. */
export async function wireHooks(host: Host): Promise<Hooks> {
  const warn = (text: string) => host.emit({ type: "notice", level: "warning", text });
  const folder = projectFolder(host.home, host.projectRoot);
  const files = [
    await readHookFile(host.home, async () => true),
    ...(folder === undefined ? [] : [await readHookFile(folder, host.trust)]),
  ];
  for (const { path, problems, trusted } of files) {
    problems.forEach(warn);
    if (!trusted) {
      warn(`${path}: its hooks are ignored until you trust this file, or pass --trust-project`);
    }
  }
  const hooks = files.flatMap((file) => (file.trusted ? file.hooks : []));
  const live = hooks.length > 0 ? await running(host, hooks, warn) : undefined;
  return {
    features: [{ commands: [hooksCommand(files)] }, ...(live ? [live] : [])],
    screenPrompt: async (prompt, turn) => live?.screenPrompt(prompt, turn),
    beforeCompaction: async (turn, instruction) => live?.beforeCompaction(turn, instruction),
  };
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

async function running(host: Host, hooks: Hook[], warn: (text: string) => void) {
  const { HooksFeature } = await import("./hooks.ts");
  const specs = () => host.tools.map((tool) => tool.spec);
  const limits = () => ({ jobs: Infinity, outputBytes: MOST_LOGGED_BYTES });
  return new HooksFeature({
    hooks,
    // A table of their own keeps hooks out of `/jobs` and out of the model's reach.
    jobs: new JobTable({ home: host.home, limits, onEnd() {} }),
    projectRoot: host.projectRoot,
    cwd: () => host.folder(),
    conversation: () => host.conversation(),
    findTool: (written) => findToolSpec(written, specs())?.name,
    mostStopBlocks: () => host.settings["hooks.maxStopBlocks"],
    warn,
  });
}
