import { join } from "node:path";
import type { Configured } from "../config/configured.ts";
import { readSettingsFile } from "../config/layers.ts";
import { ANSWERED, saveSetting, setSetting } from "../config/store.ts";
import { Failure, describeError, orUndefined } from "../core/failure.ts";
import type { Approval } from "../core/person.ts";
import { realPath } from "../platform/paths.ts";
import { type Policy, type Question, WEB_CONSENT, decide } from "./decide.ts";
import { type Anchors, anchorsOf } from "./match.ts";
import { parseRules } from "./rules.ts";
import { CommandSandbox } from "./sandbox/command-sandbox.ts";

/** The policy in force: the settings, the sandbox, and what the user has approved in this run. */
export class Safety {
  readonly sandbox: CommandSandbox;
  readonly #configured: Configured;
  readonly #anchors: Anchors;
  readonly #planning: () => boolean;
  readonly #approved = new Set<string>();
  readonly #prefixes: string[] = [];
  #parsed: { from: unknown; result: ReturnType<typeof parseRules> } | undefined;

  constructor(configured: Configured, planning = () => false, folder = () => configured.cwd) {
    this.#configured = configured;
    this.#anchors = anchorsOf(configured);
    this.#planning = planning;
    this.sandbox = new CommandSandbox(configured, folder);
    for (const { list, text } of this.#rules().problems) {
      configured.warn(`${configured.origins[`permissions.${list}`]?.name}: ${text}`);
    }
    if (this.#unreadable().length > 0) {
      configured.warn("A permission rule may be missing, so every call needs approval until that is fixed.");
    }
    this.sandbox.file.warnings.forEach(configured.warn);
  }

  /** For an agent in this folder, and otherwise for the main agent. */
  policy(cwd?: string): Policy {
    const { settings } = this.#configured;
    const { sandbox } = this;
    return {
      mode: settings["safety.approve"],
      planning: this.#planning(),
      webNeedsConsent: !settings["web.consent"],
      confined: sandbox.enabled,
      excludes: (command) => sandbox.excludes(command),
      sandboxFault: (command) => (sandbox.excludes(command) ? undefined : sandbox.fault()),
      boundary: sandbox.boundary(cwd),
      anchors: this.#anchors,
      approved: this.#approved,
      prefixes: [...new Set([...this.#savedPrefixes(), ...this.#prefixes])],
      rules: this.#rules().rules,
      unreadable: this.#unreadable(),
    };
  }

  /** A file may be shown if it raises no question, beyond those of the call that came upon it. */
  mayRead(path: string, tool = "read", asked: Question[] = []): boolean {
    const decision = decide(this.policy(), tool, [{ kind: "read", path, named: path }]);
    const isAsked = ({ key }: Question) => asked.some((question) => question.key === key);
    return decision.verdict === "run" && decision.questions.every(isAsked);
  }

  /** The user has answered this question with "always", or with a yes if it is asked only once. */
  async remember({ key, opens, prefixes }: Question, answer: Approval): Promise<void> {
    if (prefixes !== undefined && answer !== "always") {
      this.#prefixes.push(...(answer === "saved" && (await this.#savePrefixes(prefixes)) ? [] : prefixes));
    } else if (opens !== undefined) {
      this.sandbox.grant(opens);
    } else if (key === WEB_CONSENT && answer === "always") {
      await saveWebConsent(this.#configured);
    } else {
      this.#approved.add(key);
    }
  }

  #savedPrefixes(): string[] {
    const isHere = (project: string) =>
      orUndefined(() => realPath("/", project)) === this.#anchors.projectRoot;
    const saved = Object.entries(this.#configured.settings["permissions.always"]);
    return saved.flatMap(([project, prefixes]) => (isHere(project) ? prefixes : []));
  }

  /** Says whether that worked. */
  async #savePrefixes(prefixes: string[]): Promise<boolean> {
    const configured = this.#configured;
    const { projectRoot } = this.#anchors;
    try {
      const saved = prefixesOnDisk(configured.home);
      const here = [...new Set([...(saved[projectRoot] ?? []), ...prefixes])];
      const file = await saveSetting(configured, "permissions.always", { ...saved, [projectRoot]: here });
      configured.emit({
        type: "notice",
        text: `Saved for ${projectRoot} under permissions.always in ${file}.`,
      });
      return true;
    } catch (error) {
      configured.warn(`Your answer holds for this run only: ${describeError(error)}`);
      return false;
    }
  }

  /** They are parsed again only when `/config` has changed them. */
  #rules(): ReturnType<typeof parseRules> {
    const {
      "permissions.allow": allow,
      "permissions.ask": ask,
      "permissions.deny": deny,
    } = this.#configured.settings;
    const from = { allow, ask, deny };
    if (this.#parsed === undefined || !Bun.deepEquals(this.#parsed.from, from)) {
      this.#parsed = { from, result: parseRules(from) };
    }
    return this.#parsed.result;
  }

  #unreadable(): string[] {
    const restrictions = this.#rules().problems.filter(({ list }) => list !== "allow");
    return [...this.#configured.unreadable, ...restrictions.map(({ text }) => text)];
  }
}

/** Another plank may have saved some since this one started. A value that cannot be read must not be replaced. */
function prefixesOnDisk(home: string): Record<string, string[]> {
  const { values, warnings } = readSettingsFile(join(home, "settings.json"), home);
  const problem = warnings.find((text) => text.includes(": permissions.always "));
  if (problem !== undefined) {
    throw new Failure(problem);
  }
  return (values.get("permissions.always") as Record<string, string[]> | undefined) ?? {};
}

/** The consent holds for this run even if it cannot be saved. */
async function saveWebConsent(configured: Configured): Promise<void> {
  setSetting(configured, "web.consent", true, ANSWERED);
  try {
    const file = await saveSetting(configured, "web.consent", true);
    const text = `Saved web.consent in ${file}. To be asked again: /config web.consent false`;
    configured.emit({ type: "notice", text });
  } catch (error) {
    configured.warn(describeError(error));
  }
}
