// The check that a person chose in the REPL. It is kept in plank's home, by project, so it needs no trust.
import { join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { readJsonFile } from "../../config/jsonc.ts";
import { ANSWERED, setSetting } from "../../config/store.ts";
import { describeError, orUndefined } from "../../core/failure.ts";
import { writeAtomically } from "../../platform/paths.ts";
import { findTestCommands } from "../instructions/overview.ts";

export class CheckChoice {
  readonly #host: Host;
  readonly #file: string;
  /** A script's exit status must not depend on what someone once answered, and an editor is not asked. */
  readonly #inRepl: boolean;
  #isOpen = false;

  constructor(host: Host) {
    this.#host = host;
    this.#file = join(host.home, "checks.json");
    this.#inRepl = host.person.present && host.commandLine.words.length === 0;
    if (this.#inRepl && host.settings["check.command"] === undefined) {
      const kept = orUndefined(() => readJsonFile(this.#file))?.[host.projectRoot];
      this.#isOpen = kept === undefined;
      if (typeof kept === "string" && kept.trim() !== "") {
        setSetting(host, "check.command", kept, ANSWERED);
      }
    }
  }

  /** Offers the project's own test command, unless that has been answered before. */
  async offer(cwd: string, signal: AbortSignal): Promise<void> {
    const host = this.#host;
    const isOpen = this.#isOpen && host.settings["check.command"] === undefined;
    const [command] = isOpen ? findTestCommands(cwd, (path) => host.mayRead(path)) : [];
    if (command === undefined) {
      return;
    }
    const question = `Run \`${command}\` whenever a turn changes files in this project, and have the model fix what fails? /check changes this later.`;
    const isWanted = await host.person.confirm(question);
    if (!signal.aborted) {
      this.set(isWanted ? command : undefined);
    }
  }

  set(command: string | undefined): void {
    const host = this.#host;
    this.#isOpen = false;
    setSetting(host, "check.command", command, command === undefined ? undefined : ANSWERED);
    try {
      if (this.#inRepl) {
        const choices = { ...readJsonFile(this.#file), [host.projectRoot]: command ?? null };
        writeAtomically(this.#file, `${JSON.stringify(choices, undefined, 2)}\n`);
      }
    } catch (error) {
      host.warn(`This holds for this run only: ${describeError(error)}`);
    }
  }
}
