import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, extname, isAbsolute, join, relative } from "node:path";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { projectFolder, readSettingsFile } from "../../config/layers.ts";
import { isWithin } from "../../core/within.ts";
import { inMainCheckout, worktreeAt } from "../../core/worktree.ts";
import { evict, markUsed } from "../../platform/disk-cache.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import { hashOf, readEntry } from "../../platform/files/entry.ts";
import type { KeeperOptions } from "../../platform/keeper.ts";
import { realPath } from "../../platform/paths.ts";
import { type Definition, defineServers, serves } from "./definitions.ts";
import { shortLine } from "./protocol.ts";
import { Server, type Unchecked } from "./server.ts";
import type { ServerEntries } from "./settings.ts";

/** Each can take gigabytes, which the model needs more. The one that was used longest ago makes room. */
const MOST_SERVERS = 4;
const WHOLE_LOG_BYTES = 1_000_000;
const HOW_TO_TRUST = "The user must trust it when plank asks, or pass --trust-project.";

const PROJECT_PROGRAMS = ["node_modules/.bin", ".venv/bin", "venv/bin"];
const FIRST_TYPESCRIPT_WITH_A_SERVER = 7;

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const OWN_NAME = /^[0-9a-f]{16}$/;

/** Chooses the server for a file, and keeps those that run. */
export class Pool {
  readonly #host: Host;
  readonly #definitions: Definition[];
  readonly #servers = new Map<string, Server>();
  /** The user is asked each question once in a run, whatever the answer. */
  readonly #answers = new Map<string, Promise<boolean>>();
  #closing: Promise<unknown> = Promise.resolve();

  constructor(host: Host, definitions: Definition[]) {
    this.#host = host;
    this.#definitions = definitions;
  }

  describe(): string {
    return describeServers(this.#host, this.#host.folder(), this.#definitions, [...this.#servers.values()]);
  }

  async serverFor(path: string, checkout: string): Promise<Server | Unchecked> {
    const suitable = this.#definitions.filter((definition) => serves(definition, path));
    let untrusted: string | undefined;
    for (const definition of suitable) {
      const { root, rootFile } = findRoot(definition, checkout, dirname(path));
      if (definition.skips?.test(relative(root, path))) {
        return { status: "missing", detail: `${definition.name} does not look into this folder.` };
      }
      for (const program of findPrograms(definition, checkout, dirname(path))) {
        const key = JSON.stringify([definition.name, program, root]);
        const lacking = this.#servers.has(key)
          ? undefined
          : await this.#lacksTrust(definition, program, rootFile ?? root);
        if (lacking === undefined) {
          const launch = () => this.#launch(definition, program, root, checkout);
          return this.#keep(key, this.#servers.get(key) ?? new Server(definition, root, checkout, launch));
        }
        untrusted ??= `${definition.name} would run this project's code, through ${lacking}.`;
      }
    }
    const ignored = untrustedServers(this.#host).find((definition) => serves(definition, path));
    untrusted ??= ignored && `${ignored.name} is defined in this project's .plank/settings.json.`;
    return untrusted === undefined
      ? missing(suitable, path)
      : { status: "untrusted", detail: `${untrusted} ${HOW_TO_TRUST}` };
  }

  /** Stops the servers of worktrees that have been removed. */
  prune(): void {
    for (const [key, { root }] of this.#servers) {
      if (!existsSync(root)) {
        this.#drop(key);
      }
    }
  }

  /** Stops every server, and forgets its crashes and the user's refusals. */
  async reset(): Promise<void> {
    this.#answers.clear();
    this.#servers.forEach((_, key) => this.#drop(key));
    await this.#closing;
  }

  #keep(key: string, server: Server): Server {
    this.#servers.delete(key);
    this.#servers.set(key, server);
    [...this.#servers.keys()].slice(0, -MOST_SERVERS).forEach((oldest) => this.#drop(oldest));
    return server;
  }

  #drop(key: string): void {
    this.#closing = Promise.all([this.#closing, this.#servers.get(key)?.close()]);
    this.#servers.delete(key);
  }

  /** The file that the user would have to trust, and does not. */
  async #lacksTrust(definition: Definition, program: string, rootFile: string): Promise<string | undefined> {
    const { name, runsProjectCode } = definition;
    const project = inMainCheckout(this.#host.projectRoot);
    // A home folder holds what the user has installed.
    const isProjects =
      !isWithin(project, realPath("/", "~")) &&
      [program, realPath("/", program)].some((path) => isWithin(project, path));
    const path = isProjects ? program : rootFile;
    if (!isProjects && !runsProjectCode) {
      return undefined;
    }
    const effect = isProjects ? `run as the language server ${name}` : `have ${name} run this project's code`;
    const request = { path: inMainCheckout(path), content: contentOf(path), effects: [effect] };
    const answer = this.#answers.getOrInsertComputed(JSON.stringify(request), () =>
      this.#host.trust(request),
    );
    return (await answer) ? undefined : relative(project, request.path) || ".";
  }

  #launch({ args = [], env }: Definition, program: string, root: string, checkout: string): KeeperOptions {
    const { home, sandbox } = this.#host;
    const scratch = claimScratch(home, root);
    const variables = {
      CARGO_TARGET_DIR: join(scratch, "cargo"),
      GOPLSCACHE: join(scratch, "gopls"),
      ...env,
    };
    // They are set inside the sandbox, since one such as LD_PRELOAD could otherwise act on its launcher.
    const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
    // `env` would take a program whose path holds `=` for one more of them.
    const argv = ["/usr/bin/env", ...assignments, "/bin/sh", "-c", 'exec "$0" "$@"', program, ...args];
    return {
      home,
      argv: sandbox.confineReader(argv, checkout, scratch),
      cwd: root,
      environment: { ...commandEnvironment(root, undefined), PLANK_GPU_YIELD: undefined },
      wholeBytes: WHOLE_LOG_BYTES,
      adoptDaemons: true,
    };
  }
}

export function describeServers(
  configured: Configured,
  folder: string,
  all: Definition[],
  running: Server[],
): string {
  const lines = all.flatMap((definition) => {
    const own = running.filter((server) => server.definition === definition);
    const [program] = findPrograms(definition, checkoutOf(configured, folder), folder);
    const idle = program === undefined ? "missing" : `not started (${program})`;
    const states = own.map(({ state, root }) => `${state} (in ${root})`);
    return (states.length > 0 ? states : [idle]).map((state) => shortLine(`${definition.name}: ${state}`));
  });
  return lines.join("\n") || "Every server is turned off.";
}

/** Those in the project's settings that were ignored for want of trust. Nothing in them runs. */
function untrustedServers({ home, projectRoot, origins }: Host): Definition[] {
  const folder = projectFolder(home, projectRoot);
  const file = folder && join(folder, "settings.json");
  if (file === undefined || origins["lsp.servers"]?.kind === "project") {
    return [];
  }
  const entries = (readSettingsFile(file, projectRoot).values.get("lsp.servers") ?? {}) as ServerEntries;
  return defineServers(entries).servers.filter(({ name }) => Object.hasOwn(entries, name));
}

/** The copy of the project that an agent in this folder works on. */
export function checkoutOf({ projectRoot }: Configured, cwd: string): string {
  return worktreeAt(cwd)?.path ?? inMainCheckout(projectRoot);
}

function contentOf(path: string): string {
  try {
    return hashOf(readEntry(realPath("/", path), path)?.bytes ?? Buffer.alloc(0));
  } catch {
    // A folder, or a program too large to read, is trusted by its name and size.
    return `${Bun.file(path).size} bytes`;
  }
}

function missing(suitable: Definition[], path: string): Unchecked {
  const names = suitable.map(({ command }) => (command === "tsc" ? "tsc (TypeScript 7 or later)" : command));
  const cause =
    suitable.length === 0
      ? `lsp.servers has none for ${extname(path) || "such"} files`
      : `Not installed: ${names.join(", ")}`;
  return { status: "missing", detail: `${cause}. Run the project's build or tests instead.` };
}

/** Where a server is installed, as seen from a folder of the checkout, with the user's own copy last. */
function findPrograms({ command, env }: Definition, checkout: string, folder: string): string[] {
  // A worktree seldom has packages of its own.
  const owners = foldersUpTo(checkout, folder);
  const local = [...owners, ...(owners.length > 0 ? [inMainCheckout(checkout)] : [])].flatMap((above) =>
    PROJECT_PROGRAMS.map((programs) => join(above, programs)),
  );
  const path = (env?.PATH ?? process.env.PATH ?? "").split(":").filter((entry) => isAbsolute(entry));
  const candidates = command.includes("/")
    ? [join(realPath(checkout, dirname(command)), basename(command))]
    : [...local, ...path].map((programs) => join(programs, command));
  return [...new Set(candidates)].filter((program) => Bun.which(program) !== null && !isOldTsc(program));
}

/** The outermost folder with one of the server's root files, since a workspace holds its members. */
function findRoot({ rootFiles = [] }: Definition, checkout: string, folder: string) {
  const marker = foldersUpTo(checkout, folder)
    .toReversed()
    .flatMap((above) => rootFiles.map((name) => ({ root: above, rootFile: join(above, name) })))
    .find(({ rootFile }) => existsSync(rootFile));
  return marker ?? { root: checkout, rootFile: undefined };
}

function foldersUpTo(top: string, folder: string): string[] {
  if (!isWithin(top, folder)) {
    return [];
  }
  return folder === top ? [top] : [folder, ...foldersUpTo(top, dirname(folder))];
}

/** Its package is read, since it may not run before it is trusted. pnpm's programs are scripts, not links. */
function isOldTsc(program: string): boolean {
  const packages = [join(realPath("/", program), "../.."), join(program, "../../typescript")];
  const version = basename(program) === "tsc" ? packages.map(typescriptVersion).find(Boolean) : undefined;
  return version !== undefined && version < FIRST_TYPESCRIPT_WITH_A_SERVER;
}

function typescriptVersion(folder: string): number | undefined {
  try {
    const text = readFileSync(join(folder, "package.json"), "utf8");
    const { name, version } = JSON.parse(text) as { name?: string; version: string };
    return name === "typescript" ? Number.parseInt(version, 10) : undefined;
  } catch {
    return undefined;
  }
}

/** The folder where a root's servers keep their caches. Those of other roots go once they have long been unused. */
function claimScratch(home: string, root: string): string {
  const parent = join(realPath("/", home), "lsp");
  // Worktrees share the project's folder, so that none is left behind for each.
  const scratch = join(parent, hashOf(Buffer.from(inMainCheckout(root))).slice(0, 16));
  mkdirSync(scratch, { recursive: true });
  markUsed(scratch);
  evict(parent, {
    ours: OWN_NAME,
    isStale: ({ unusedMs }) => unusedMs > KEPT_MS,
    // A build folder can hold gigabytes, so nothing waits for this. What it fails to remove is only a cache.
    remove: (folder) => void rm(folder, { recursive: true, force: true }).catch(() => {}),
  });
  return scratch;
}
