import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { type Boundary, howToAllow } from "../../core/boundary.ts";
import { Failure } from "../../core/failure.ts";
import type { Sandbox } from "../../core/sandbox.ts";
import { quoteName } from "../../core/text.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { realPath } from "../../platform/paths.ts";
import { type Backend, probe } from "./backend.ts";
import { createCaches, readerBoundary } from "./roots.ts";

export interface SandboxParts {
  backend: Backend;
  enabled(): boolean;
  /** For an agent in this folder, and otherwise for the main agent. */
  boundary(cwd?: string): Boundary;
  network: boolean;
  excludedCommands: string[];
  warn(text: string): void;
}

const NETWORK_FAILURE =
  /network is (down|unreachable)|ENETDOWN|EAI_AGAIN|ENOTFOUND|(could ?n.t|could not|failed to|unable to) (resolve|connect)|name resolution|operation not permitted/i;

/** Git takes that lock to delete any ref, even the ones that mark an operation as under way. */
const REFS_REMAIN =
  "Until then git cannot delete a ref, though a stash pop has done its work. If a rebase, cherry-pick or revert has ended but git says it has not, run: " +
  '(cd "$(git rev-parse --git-dir)" && rm -f CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD)';

export class CommandSandbox implements Sandbox {
  readonly #parts: SandboxParts;
  #probed: { fault: string | undefined } | undefined;
  #saidOff = false;

  constructor(parts: SandboxParts) {
    this.#parts = parts;
  }

  /** Why commands cannot be confined here, if they cannot. The first call tries the backend. */
  fault(): string | undefined {
    const { backend, network } = this.#parts;
    if (this.#probed === undefined) {
      const boundary = this.#parts.boundary();
      createCaches(boundary);
      this.#probed = { fault: probe(backend, boundary, network) };
      if (this.#probed.fault !== undefined) {
        this.#parts.warn(
          `The sandbox does not work here (${this.#probed.fault}), so plank asks before each command. ` +
            `${backend.remedy} --no-sandbox runs commands unconfined without asking.`,
        );
      }
    }
    return this.#probed.fault;
  }

  describe(): string {
    const { name, remedy } = this.#parts.backend;
    if (!this.#parts.enabled()) {
      return "off";
    }
    return this.fault() === undefined ? name : `${name} does not work here (${this.fault()}). ${remedy}`;
  }

  summarise(cwd: string): string {
    if (!this.#parts.enabled()) {
      return "Sandbox: off, so a command can change anything that the user can.";
    }
    if (this.fault() !== undefined) {
      return "Sandbox: not working here, so each command needs the user's approval and runs unconfined.";
    }
    const { workspace, grants } = this.#parts.boundary(cwd);
    const places = [workspace === undefined ? [] : "this folder", "temp folders", "tool caches"].flat();
    const allowed = `what the user allows${grants.length > 0 ? ` (${grants.map(quoteName).join(", ")})` : ""}`;
    const network = this.#parts.network ? "open" : "closed";
    return `Sandbox: commands write only in ${places.join(", ")} and ${allowed}. The network is ${network}.`;
  }

  excludes(command: string): boolean {
    return this.#parts.excludedCommands.some((pattern) => matchesWildcard(pattern, command.trim()));
  }

  /** With a faulty backend the gate has asked the user about this very command. */
  confine(argv: string[], command: string, cwd: string): string[] {
    const { backend, network } = this.#parts;
    if (!this.#parts.enabled()) {
      this.#sayOff();
      return argv;
    }
    const unconfined = this.excludes(command) || this.fault() !== undefined;
    return unconfined ? argv : backend.wrap(this.#parts.boundary(cwd), network, argv);
  }

  confineReader(argv: string[], checkout: string, scratch: string): string[] {
    const { backend, network } = this.#parts;
    const enabled = this.#parts.enabled();
    const boundary = this.#parts.boundary();
    const fault = enabled ? this.fault() : probe(backend, boundary, network);
    if (fault !== undefined && enabled) {
      throw new Failure(
        `the sandbox does not work here (${fault}), so a program that may run the project's code was not started.`,
      );
    }
    createCaches(boundary);
    const reader = readerBoundary(boundary, inMainCheckout(checkout), scratch);
    return fault === undefined ? backend.wrap(reader, network || !enabled, argv) : argv;
  }

  explainDenial(output: string, cwd: string): string | undefined {
    const { backend, network } = this.#parts;
    if (!this.#parts.enabled() || this.#probed === undefined || this.#probed.fault !== undefined) {
      return undefined;
    }
    const boundary = this.#parts.boundary(cwd);
    const denied = findDeniedPath(output, cwd, (path) => backend.allows(boundary, path));
    if (denied !== undefined) {
      // What a tool fails to create in the home folder is nearly always a folder of its own.
      const advice = howToAllow(boundary, denied, existsSync(denied) ? denied : `${denied}/`);
      const aftermath = denied.endsWith("/packed-refs.lock") ? ` ${REFS_REMAIN}` : "";
      return `The sandbox does not let commands write to ${denied}. ${advice}${aftermath}`;
    }
    const offline = !network && NETWORK_FAILURE.test(output);
    return offline
      ? `The sandbox has closed the network to commands ("network" in sandbox.json).`
      : undefined;
  }

  #sayOff(): void {
    if (!this.#saidOff) {
      this.#saidOff = true;
      this.#parts.warn("The sandbox is off: commands can write anywhere that you can.");
    }
  }
}

const DENIAL = /permission denied|operation not permitted|\bEACCES\b|\bEPERM\b/i;
/** A quoted name, a name between colons as shells print it, or any word with a slash. */
const NAMES = [
  /['"‘`]([^'"‘’`]+)['"’`]/g,
  /: ([^:'"‘`]+): (?=permission|operation)/gi,
  /(?:^|\s)([~.\w-]*\/[^\s:'"‘’`,]+)/g,
];
const LINES_EXAMINED = 20;
const LONGEST_LINE = 2000;

/** The first real path that `output` reports as refused, where the sandbox is the only obstacle. */
export function findDeniedPath(
  output: string,
  cwd: string,
  allows: (path: string) => boolean,
): string | undefined {
  if (!DENIAL.test(output)) {
    return undefined;
  }
  const lines = output.split("\n").filter((line) => line.length <= LONGEST_LINE && DENIAL.test(line));
  return (
    lines
      .slice(0, LINES_EXAMINED)
      // A line may open with the path of the program that complains.
      .map((line) => line.replace(/^\/\S*bin\/\S+:/, ":"))
      .flatMap((line) => NAMES.flatMap((pattern) => [...line.matchAll(pattern)]))
      .flatMap(([, name = ""]) => resolveQuietly(cwd, name))
      .find((path) => !allows(path) && isOtherwiseWritable(path))
  );
}

function resolveQuietly(cwd: string, name: string): string[] {
  try {
    return [realPath(cwd, name)];
  } catch {
    return [];
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

function isOtherwiseWritable(path: string): boolean {
  try {
    accessSync(nearestExisting(path), constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
