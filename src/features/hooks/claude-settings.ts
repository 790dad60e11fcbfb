// Hooks in Claude Code's settings files, which run only once the user has said so.
import { dirname, join } from "node:path";
import type { Host } from "../../agent/host.ts";
import type { ClaudeFolder } from "../../config/claude-folders.ts";
import { entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { ANSWERED, saveSetting, setSetting } from "../../config/store.ts";
import { describeError } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import { foldName, listSome, plural } from "../../core/text.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import { type HookFile, UNTRUSTED, effectsOf } from "./hook.ts";
import { parseHooks } from "./hooks-file.ts";

const MOST_RULES_NAMED = 3;
const NOT_CHOSEN = "until you set hooks.claude to true in your own settings (false ends this notice)";

interface SettingsFile extends HookFile {
  inProject: boolean;
  /** Trust covers the hooks alone: Claude Code rewrites the rest whenever it is told "always allow". */
  content: string;
  disablesAll: boolean;
}

export async function readClaudeHooks(
  host: Host,
  found: (ClaudeFolder & { name: string })[],
): Promise<HookFile[]> {
  const read = found.map((place) => readSettings(host, place));
  // A project can only tighten, so it cannot switch off the user's guards.
  const isOff = (file: SettingsFile) =>
    read.some(({ disablesAll, inProject }) => disablesAll && (file.inProject || !inProject));
  const files = read.map((file) => (isOff(file) ? { ...file, hooks: [] } : file));
  const wanted = host.settings["hooks.claude"] ?? (await offer(host, files));
  if (wanted === false) {
    return [];
  }
  for (const file of files.filter(({ hooks }) => hooks.length > 0)) {
    const { path, content, hooks, inProject } = file;
    if (wanted === undefined) {
      file.held = NOT_CHOSEN;
    } else if (inProject && !(await host.trust({ path, content, effects: effectsOf(hooks) }))) {
      file.held = UNTRUSTED;
    }
  }
  return files.filter(({ hooks, problems }) => hooks.length + problems.length > 0);
}

/** Undefined if nobody answered. `--trust-project` is no answer: scripts passed it before these files were read. */
async function offer(host: Host, files: SettingsFile[]): Promise<boolean | undefined> {
  const lines = files.flatMap(({ path, hooks }) =>
    hooks.length > 0 ? `  ${plural(hooks.length, "hook")} in ${path}\n` : [],
  );
  if (lines.length === 0) {
    return undefined;
  }
  const question = `Claude Code's settings hold:\n${lines.join("")}Run such hooks in plank too? They run outside the sandbox.`;
  const choices = [
    { value: true, label: "Yes", hint: "a project's still need your trust" },
    { value: false, label: "No", hint: "and do not ask again" },
    { value: undefined, label: "Later" },
  ];
  const answer = await host.person.choose<boolean | undefined>(question, choices, { lastIsSafe: true });
  if (answer !== undefined) {
    setSetting(host, "hooks.claude", answer, ANSWERED);
    await saveSetting(host, "hooks.claude", answer).catch((error: unknown) =>
      host.warn(`Your answer holds for this run only: ${describeError(error)}`),
    );
  }
  return answer;
}

function readSettings(host: Host, place: ClaudeFolder & { name: string }): SettingsFile {
  const path = join(place.path, place.name);
  const inProject = place.project !== undefined;
  const empty = { path, inProject, hooks: [], content: "", disablesAll: false };
  try {
    const { root } = readJsonDocument(path);
    const entries = entriesOf(root, (name) => name.toLowerCase() !== "hooks");
    const valueOf = (key: string) => entries.findLast(({ name }) => foldName(name) === key)?.value;
    const events = entries.filter(({ name }) => /^hooks(?:\.|$)/i.test(name));
    const projectDir = inProject ? dirname(place.path) : standingFolder(host.projectRoot);
    const { hooks, problems } = parseHooks(events, { projectDir });
    const variables = hooks.length > 0 ? Object.keys(valueOf("env") ?? {}) : [];
    const unset = variables.filter((name) => !(name in process.env) && !name.startsWith("CLAUDE_"));
    problems.push(
      ...(unset.length > 0 ? [`env is not applied, so hooks do not get ${unset.join(", ")}`] : []),
      ...unappliedRules(host, valueOf("permissions")),
    );
    return {
      ...empty,
      hooks,
      problems: problems.map((problem) => `${path}: ${problem}`),
      content: JSON.stringify(events.map(({ name, value }) => [name, value])),
      disablesAll: valueOf("disableallhooks") === true,
    };
  } catch (error) {
    return { ...empty, problems: [`${describeError(error)}; none of its hooks will run`] };
  }
}

/** These are guards too. A rule that the user has copied into plank's settings needs no mention. */
function unappliedRules({ settings }: Host, permissions: unknown): string[] {
  const applied = [...settings["permissions.deny"], ...settings["permissions.ask"]];
  return ["deny", "ask"].flatMap((list) => {
    const rules: unknown[] = isJsonObject(permissions) ? [permissions[list]].flat() : [];
    const missing = rules
      .filter((rule) => typeof rule === "string")
      .filter((rule) => !applied.includes(rule));
    return missing.length > 0
      ? `permissions.${list} is not applied: ${listSome(missing, MOST_RULES_NAMED)}. Copy the rules into plank's settings.`
      : [];
  });
}
