import { mkdirSync } from "node:fs";
import type { Configured, Place } from "../../config/configured.ts";
import { setSetting } from "../../config/store.ts";
import { Failure } from "../../core/failure.ts";
import type { Boundary, Denial, Sandbox } from "../../core/sandbox.ts";
import { quoteName } from "../../core/text.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import { inMainCheckout, worktreeAt } from "../../core/worktree.ts";
import { realPath } from "../../platform/paths.ts";
import { distrustFolders, trustedPath } from "../../platform/programs.ts";
import { type Backend, probe, withNoRoots } from "./backend.ts";
import { type SandboxSettings, loadSandboxSettings } from "./config-file.ts";
import { explainDenial } from "./denial.ts";
import {
  addedRoot,
  createCaches,
  findBoundary,
  plantableFolders,
  readerBoundary,
  worktreeBoundary,
} from "./roots.ts";
import { backendFor, thisSystem } from "./system.ts";

/** Call it before plank runs any program, which is before there is a sandbox to ask. */
export function distrustWritableFolders({ home, cwd, projectRoot, commandLine }: Place): void {
  distrustFolders(() => {
    const { writablePaths } = loadSandboxSettings(home, projectRoot);
    return plantableFolders(cwd, [...writablePaths, ...commandLine.addedFolders]);
  });
}

export class CommandSandbox implements Sandbox {
  readonly file: SandboxSettings;
  /** The folder that plank was started in. */
  readonly origin: string;
  /** Where the main agent works now. */
  readonly folder: () => string;
  readonly #configured: Configured;
  readonly #system = thisSystem();
  readonly #backend: Backend;
  #found: Boundary | undefined;
  #probed: { fault: string | undefined } | undefined;
  #saidOff = false;

  constructor(configured: Configured, folder: () => string) {
    this.folder = folder;
    this.#configured = configured;
    this.#backend = backendFor(this.#system, configured.home);
    this.origin = configured.launch?.from ?? configured.cwd;
    this.file = loadSandboxSettings(configured.home, configured.projectRoot);
    applySandboxSwitch(configured, this.file);
    for (const added of configured.commandLine.addedFolders) {
      this.grant(addedRoot(this.#atOrigin(), added));
    }
  }

  /** Opens a real path for the rest of the run. */
  grant(path: string): void {
    this.#atOrigin().grants.push(path);
    distrustFolders(() => [path]);
  }

  /** Opens a path as the user gives it, and returns the real one. A final slash makes it a folder. */
  allow(given: string): string {
    const path = realPath(this.folder(), given);
    if (given.endsWith("/")) {
      mkdirSync(path, { recursive: true });
    }
    this.grant(path);
    return path;
  }

  get enabled(): boolean {
    return this.#configured.settings["safety.sandbox"];
  }

  /** For an agent in this folder, and otherwise for the main agent. */
  boundary(cwd = this.folder()): Boundary {
    const found = this.#atOrigin();
    const worktree = worktreeAt(cwd);
    const moved = worktree && worktreeBoundary(found, worktree, sharedFolders(this.#configured));
    // A folder that plank was started in may only look like a worktree.
    if (moved === undefined || (cwd === this.origin && moved.git === undefined)) {
      return found;
    }
    return cwd === this.origin ? { ...moved, workspace: found.workspace } : moved;
  }

  /** Why commands cannot be confined here, if they cannot. The first call tries the backend. */
  fault(): string | undefined {
    if (this.#probed === undefined) {
      const boundary = this.boundary();
      createCaches(boundary, this.#system);
      this.#probed = { fault: probe(this.#backend, boundary, this.file.network) };
      if (this.#probed.fault !== undefined) {
        this.#configured.warn(
          `The sandbox does not work here (${this.#probed.fault}), so plank asks before each command. ` +
            `${this.#backend.remedy} --no-sandbox runs commands unconfined without asking.`,
        );
      }
    }
    return this.#probed.fault;
  }

  describe(): string {
    const { name, remedy } = this.#backend;
    if (!this.enabled) {
      return "off";
    }
    return this.fault() === undefined ? name : `${name} does not work here (${this.fault()}). ${remedy}`;
  }

  summarise(cwd: string): string {
    if (!this.enabled) {
      return "Sandbox: off, so a command can change anything that the user can.";
    }
    // Trying the sandbox takes time, so that waits for the first command.
    if (this.#probed?.fault !== undefined) {
      return "Sandbox: not working here, so each command needs the user's approval and runs unconfined.";
    }
    const { workspace, grants } = this.boundary(cwd);
    const places = [workspace === undefined ? [] : "this folder", "temp folders", "tool caches"].flat();
    const allowed = `what the user allows${grants.length > 0 ? ` (${grants.map(quoteName).join(", ")})` : ""}`;
    const network = this.file.network ? "open" : "closed";
    return `Sandbox: commands write only in ${places.join(", ")} and ${allowed}. The network is ${network}.`;
  }

  excludes(command: string): boolean {
    return this.file.excludedCommands.some((pattern) => matchesWildcard(pattern, command.trim()));
  }

  /** With a faulty backend the gate has asked the user about this very command. */
  confine(argv: string[], command: string, cwd: string): string[] {
    if (!this.enabled && !this.#saidOff) {
      this.#saidOff = true;
      this.#configured.warn("The sandbox is off: commands can write anywhere that you can.");
    }
    const unconfined = !this.enabled || this.excludes(command) || this.fault() !== undefined;
    return unconfined ? argv : this.#backend.wrap(this.boundary(cwd), this.file.network, argv);
  }

  /** The programs must be the user's own, since nobody is shown the command first. */
  confineLooking(argv: string[], cwd: string): string[] {
    const variables = ["/usr/bin/env", `PATH=${trustedPath()}`, "GIT_OPTIONAL_LOCKS=0"];
    return this.#backend.wrap(withNoRoots(this.boundary(cwd)), false, [...variables, ...argv]);
  }

  confineReader(argv: string[], checkout: string, scratch: string): string[] {
    const { enabled } = this;
    const boundary = this.boundary();
    const fault = enabled ? this.fault() : probe(this.#backend, boundary, this.file.network);
    if (fault !== undefined && enabled) {
      throw new Failure(
        `the sandbox does not work here (${fault}), so a program that may run the project's code was not started.`,
      );
    }
    createCaches(boundary, this.#system);
    const reader = readerBoundary(boundary, inMainCheckout(checkout), scratch);
    return fault === undefined ? this.#backend.wrap(reader, this.file.network || !enabled, argv) : argv;
  }

  explainDenial(output: string, cwd: string): Denial | undefined {
    if (!this.enabled || this.#probed === undefined || this.#probed.fault !== undefined) {
      return undefined;
    }
    const { network } = this.file;
    return explainDenial(output, {
      system: this.#system,
      backend: this.#backend,
      boundary: this.boundary(cwd),
      network,
      cwd,
    });
  }

  #atOrigin(): Boundary {
    return (this.#found ??= this.#findBoundary());
  }

  #findBoundary(): Boundary {
    const boundary = findBoundary(this.origin, this.#configured.home, this.file.writablePaths, this.#system);
    if (this.enabled && boundary.workspace === undefined) {
      this.#configured.warn(
        `${this.origin} is too wide to be a workspace, so the model cannot write in it. Start plank in a project's folder.`,
      );
    } else if (this.enabled && boundary.workspace === boundary.userHome) {
      this.#configured.warn(
        "The workspace is your home folder: its hidden entries stay closed, and commands cannot add entries to it.",
      );
    }
    return boundary;
  }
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
