import { closeSync, openSync, rmSync } from "node:fs";
import { Database, SQLiteError } from "bun:sqlite";
import { Failure, describeError } from "../../../core/failure.ts";
import type { Answer } from "./project-index.ts";
import { Unreadable } from "./sync.ts";

/** Raise it with any change to the tables, the chunks or the terms: a row is deleted by making its terms again. */
const FORMAT_VERSION = 1;
const BUSY_WAIT_MS = 5000;

/** `terms` holds no text of its own. `contentless_delete` would be simpler, but macOS 14's SQLite may lack it. */
const TABLES = `
  CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, hash TEXT NOT NULL,
    skipped TEXT
  );
  CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, meaning TEXT NOT NULL, startLine INTEGER NOT NULL, endLine INTEGER NOT NULL,
    name TEXT NOT NULL, text TEXT NOT NULL
  );
  CREATE INDEX chunks_by_meaning ON chunks (meaning);
  CREATE TABLE definitions (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, startLine INTEGER NOT NULL, endLine INTEGER NOT NULL
  );
  CREATE INDEX definitions_by_name ON definitions (name);
  CREATE VIRTUAL TABLE terms USING fts5 (path, name, body, content = '', tokenize = 'porter ascii');
  CREATE TABLE vectors (model TEXT NOT NULL, meaning TEXT NOT NULL, signs BLOB NOT NULL, vector BLOB NOT NULL);
  CREATE UNIQUE INDEX vectors_by_meaning ON vectors (model, meaning);
  PRAGMA user_version = ${FORMAT_VERSION};
`;

/** The same notes are read in a session and in a shell. */
export const BUILD_COMMAND = "/index build (or plank index build)";

export const NOT_BUILT = withoutHits("not_built", `This project has no index. ${BUILD_COMMAND} makes one.`);

export class OtherFormat extends Failure {}

export function isDamage(error: unknown): boolean {
  const damaged = /^SQLITE_(?:CORRUPT|NOTADB)|no such (?:table|column)|invalid fts5|vtable constructor/;
  return error instanceof SQLiteError && [error.code ?? "", error.message].some((text) => damaged.test(text));
}

export function isBusy(error: unknown): boolean {
  return error instanceof SQLiteError && /^SQLITE_(?:BUSY|LOCKED)/.test(error.code ?? "");
}

/** SQLite does not say which file it means, as when the disk is full. */
export function namingFile(error: unknown, path: string): unknown {
  return error instanceof SQLiteError ? new Failure(`${path}: ${error.message}`) : error;
}

/** Each use opens its own connection, so another plank may replace the file between two of them. */
export function openDatabase(path: string): Database {
  const database = new Database(path, { readwrite: true, strict: true });
  try {
    database.run(
      `PRAGMA busy_timeout = ${BUSY_WAIT_MS}; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON`,
    );
    const version = database.query<{ user_version: number }, []>("PRAGMA user_version").get()?.user_version;
    if (version !== FORMAT_VERSION) {
      throw new OtherFormat(
        version === 0
          ? "The index's file is empty."
          : "The index is not in the format of this version of plank.",
      );
    }
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

export function removeDatabase(path: string): void {
  for (const suffix of ["", "-wal", "-shm"]) {
    rmSync(path + suffix, { force: true });
  }
}

/** Replaces whatever is there with an empty index. The caller holds the build lock. */
export function createDatabase(path: string): void {
  removeDatabase(path);
  closeSync(openSync(path, "w", 0o600));
  using database = new Database(path);
  database.run(`PRAGMA busy_timeout = ${BUSY_WAIT_MS}; PRAGMA journal_mode = WAL`);
  database.transaction(() => database.run(TABLES)).immediate();
}

/** Reads every page, so that a build mends damage that no search has come upon yet. */
export function isSound(path: string): boolean {
  try {
    using database = openDatabase(path);
    database.query("SELECT 1 FROM facts, files, chunks, definitions, vectors, terms LIMIT 0").all();
    return database.query<{ quick_check: string }, []>("PRAGMA quick_check(1)").get()?.quick_check === "ok";
  } catch (error) {
    if (isDamage(error) || error instanceof OtherFormat) {
      return false;
    }
    throw error;
  }
}

function withoutHits(status: Answer["status"], note: string): Answer {
  return { status, notes: [note], hits: [], related: [] };
}

/** What went wrong with an index, and what mends it. */
export function describeFault(error: unknown, path: string): Answer {
  if (error instanceof OtherFormat) {
    return withoutHits("stale", `${error.message} ${BUILD_COMMAND} makes it anew.`);
  }
  if (error instanceof Unreadable) {
    return withoutHits("unavailable", error.message);
  }
  if (isBusy(error)) {
    return withoutHits("unavailable", "Another plank is writing to the index. Try again shortly.");
  }
  if (isDamage(error)) {
    return withoutHits(
      "error",
      `The index is damaged (${describeError(error)}). ${BUILD_COMMAND} makes it anew.`,
    );
  }
  return withoutHits("error", `The index cannot be used: ${describeError(namingFile(error, path))}`);
}
