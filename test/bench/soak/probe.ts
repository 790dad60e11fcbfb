import { existsSync, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";

const onLinux = process.platform === "linux";

function linesOf(...command) {
  return Bun.spawnSync(command).stdout.toString().split("\n").filter(Boolean);
}

function allProcesses() {
  return linesOf("ps", "-A", "-ww", "-o", "pid=,ppid=,rss=,stat=,lstart=,command=").map((line) => {
    const [pid, parent, kilobytes, state, ...rest] = line.trim().split(/\s+/);
    // The start time tells a process from a later one with the same id.
    const identity = `${pid} ${rest.slice(0, 5).join(" ")}`;
    const command = rest.slice(5).join(" ");
    return { pid: Number(pid), parent: Number(parent), bytes: kilobytes * 1024, state, identity, command };
  });
}

/** Watches one process and all that it starts. The engines' servers of its home count too, though they have no parent. */
export class Family {
  #root;
  #home;
  #seen = new Set();

  constructor(root, home) {
    this.#root = root;
    this.#home = home;
  }

  /** Its descendants, zombies included, and any that were seen earlier and have since lost their parent. */
  descendants() {
    const all = allProcesses();
    const isServer = (command) => command.includes(` --engine-server ${this.#home} `);
    const found = all.filter(
      ({ parent, identity, command, state }) =>
        // Reaping an orphan is the system's job, which a container's first process may neglect.
        !(parent === 1 && state.startsWith("Z")) &&
        (parent === this.#root || this.#seen.has(identity) || isServer(command)),
    );
    for (const { pid, identity } of found) {
      this.#seen.add(identity);
      found.push(...all.filter((each) => each.parent === pid && !found.includes(each)));
    }
    return found;
  }

  engine() {
    return this.descendants().find(({ command }) => command.endsWith("--engine-process"));
  }
}

export function resourcesOf(pid) {
  const [kilobytes] = linesOf("ps", "-o", "rss=", "-p", `${pid}`);
  const descriptors = onLinux
    ? readdirSync(`/proc/${pid}/fd`)
    : linesOf("lsof", "-p", `${pid}`, "-Ff").filter((line) => /^f\d/.test(line));
  const threads = onLinux ? readdirSync(`/proc/${pid}/task`) : linesOf("ps", "-M", "-p", `${pid}`).slice(1);
  return { memory: kilobytes * 1024, descriptors: descriptors.length, threads: threads.length };
}

export function namesIn(folder) {
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** A folder counts as an entry too, so that empty ones cannot pile up unseen. */
export function usageOf(path) {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) {
    const bytes = stats?.size ?? 0;
    return { bytes, largest: bytes, entries: stats ? 1 : 0 };
  }
  return sum([
    { bytes: 0, largest: 0, entries: 1 },
    ...namesIn(path).map((name) => usageOf(join(path, name))),
  ]);
}

export function sum(usages) {
  const total = (key) => usages.reduce((count, usage) => count + usage[key], 0);
  const largest = Math.max(0, ...usages.map((usage) => usage.largest));
  return { bytes: total("bytes"), largest, entries: total("entries") };
}
