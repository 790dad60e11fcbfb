import { existsSync, lstatSync, readFileSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { mask } from "./normalise.ts";

/**
 * Caches, locks and databases, whose bytes no release promises to keep, and undo's copies, which are made in the
 * background. Logs have a form of their own below.
 */
const UNRECORDED =
  /\/\.git$|[/.]lock$|^home\/\.plank\/(sessions|native|jobs|kv|engines?|doc-cache|lsp|project-index|undo)\b/;

/** Records what has changed on disk since it last looked. */
export class Disk {
  #space;
  #recording;
  #files = new Map();
  #linesRead = new Map();

  constructor(space, recording) {
    this.#space = space;
    this.#recording = recording;
  }

  /** Takes the files as they are, for changes that the scenario made itself. */
  accept() {
    this.#files = new Map([...this.#walk("project"), ...this.#walk("home/.plank")]);
  }

  recordFiles(folder) {
    const now = new Map<string, object>(this.#walk(folder));
    for (const path of this.#files.keys().filter((known) => known.startsWith(folder) && !now.has(known))) {
      this.#recording.add(`removed ${path}`);
      this.#files.delete(path);
    }
    // Files with random names must not come in a random order.
    const order = ([path, entry]) => mask(path, {}) + JSON.stringify(entry);
    for (const [path, entry] of [...now].sort((left, right) => (order(left) < order(right) ? -1 : 1))) {
      if (!Bun.deepEquals(entry, this.#files.get(path))) {
        this.#recording.add(`file ${path}`, entry);
        this.#files.set(path, entry);
      }
    }
  }

  recordHookInputs() {
    for (const { hook_event_name: event, ...input } of this.#newLines(
      join(this.#space.root, "hook-inputs"),
    )) {
      this.#recording.add(`hook ${event}`, input);
    }
  }

  recordLogs() {
    const folder = join(this.#space.home, "sessions");
    const logs = (existsSync(folder) ? readdirSync(folder) : [])
      .filter((name) => name.endsWith(".jsonl"))
      .map((name) => ({
        name,
        created: JSON.parse(readFileSync(join(folder, name), "utf8").split("\n")[0]).created,
      }))
      .sort((left, right) => left.created.localeCompare(right.created));
    for (const { name } of logs) {
      const entries = this.#newLines(join(folder, name));
      if (entries.length > 0) {
        this.#recording.heading(`## log ${name}`);
      }
      for (const entry of entries) {
        this.#recording.add(...describeEntry(entry));
      }
    }
  }

  #newLines(path) {
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
    const fresh = lines.slice(this.#linesRead.get(path) ?? 0);
    this.#linesRead.set(path, lines.length);
    return fresh.map((line) => JSON.parse(line));
  }

  *#walk(folder) {
    for (const name of readdirSync(join(this.#space.root, folder)).sort()) {
      const path = `${folder}/${name}`;
      const real = join(this.#space.root, path);
      if (UNRECORDED.test(path)) {
        continue;
      }
      const stats = lstatSync(real);
      if (stats.isDirectory()) {
        yield* this.#walk(path);
      } else if (stats.isSymbolicLink()) {
        yield [path, { link: readlinkSync(real) }];
      } else {
        yield [path, { ...contentOf(readFileSync(real)), executable: stats.mode & 0o100 ? true : undefined }];
      }
    }
  }
}

function contentOf(bytes) {
  const isText = !bytes.includes(0) && Buffer.from(bytes.toString()).equals(bytes);
  // Once it is in hex, today's date is out of the normaliser's sight.
  const undated = Buffer.from(
    bytes.toString("latin1").replaceAll(/\d{4}-\d\d-\d\d/g, "2026-12-29"),
    "latin1",
  );
  return isText ? { text: bytes.toString() } : { hex: undated.toString("hex").replaceAll(/..(?!$)/g, "$& ") };
}

/** An entry's id and parent are shown only where it does not follow the one before. */
function describeEntry({ type, id, parent, time, ...rest }) {
  const place = parent === id - 1 && !Number.isNaN(Date.parse(time)) ? {} : { id, parent, time };
  if (type === "message") {
    const { type: kind, ...message } = rest.message;
    return [kind, { ...place, ...rest, message: undefined, ...message }];
  }
  if (type === "state") {
    // The density is a ratio to an estimate, which counts the digits of a process id.
    const value = rest.key === "compaction.density" ? "…" : rest.value;
    return [`state ${rest.key}`, { ...place, ...rest, key: undefined, value }];
  }
  return [type, { ...place, ...rest }];
}
