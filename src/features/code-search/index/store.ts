import { closeSync, openSync, rmSync } from "node:fs";
import { Database, SQLiteError } from "bun:sqlite";
import { Failure, describeError } from "../../../core/failure.ts";
import { type Entry, type SkipReason, embeddedText } from "./entry.ts";
import type { Answer, Hit, Location } from "./project-index.ts";
import { Unreadable } from "./sync.ts";
import { termsOf } from "./terms.ts";

/** The id of a chunk or a definition starts with that of its file, so ranking needs no join to tell the file. */
export const IDS_PER_FILE = 2 ** 24;

export function fileOf(id: number): number {
  return Math.floor(id / IDS_PER_FILE);
}

export interface FileRow {
  id: number;
  path: string;
  stamp: string;
  hash: string;
  skipped: SkipReason | null;
}

/** `revision` changes with every write. `rules` and `fileBytes` are what the files were last judged by. */
type Fact = "revision" | "rules" | "fileBytes" | "root";

const HIT = "path, startLine, endLine, name, text";
const CHUNKS = `chunks JOIN files ON files.id = chunks.id / ${IDS_PER_FILE}`;
const OF_FILE = `BETWEEN ?1 * ${IDS_PER_FILE} AND (?1 + 1) * ${IDS_PER_FILE} - 1`;

/** The files, chunks and terms of one index. A file is replaced in one transaction, so a reader never sees half. */
export class Store {
  readonly database: Database;

  constructor(path: string) {
    this.database = openDatabase(path);
  }

  [Symbol.dispose](): void {
    this.database.close();
  }

  fact(name: Fact): string | undefined {
    return this.database
      .query<{ value: string }, [string]>("SELECT value FROM facts WHERE name = ?")
      .get(name)?.value;
  }

  setFact(name: Fact, value: string): void {
    if (this.fact(name) !== value) {
      this.database.query("REPLACE INTO facts VALUES (?, ?)").run(name, value);
    }
  }

  write(change: () => void): void {
    const changeAndMark = () => {
      change();
      this.setFact("revision", crypto.randomUUID());
    };
    this.database.transaction(changeAndMark).immediate();
  }

  files(): Map<string, FileRow> {
    const rows = this.database.query<FileRow, []>("SELECT * FROM files").all();
    return new Map(rows.map((row) => [row.path, row]));
  }

  chunk(id: number): Hit | undefined {
    const select = `SELECT ${HIT} FROM ${CHUNKS} WHERE chunks.id = ?`;
    return this.database.query<Hit, [number]>(select).get(id) ?? undefined;
  }

  countChunks(): number {
    return (
      this.database.query<{ count: number }, []>("SELECT count(*) AS count FROM chunks").get()?.count ?? 0
    );
  }

  definitionsOf(name: string, most: number): Location[] {
    const select = `SELECT path, startLine, endLine, name
      FROM definitions JOIN files ON files.id = definitions.id / ${IDS_PER_FILE} WHERE name = ? LIMIT ?`;
    return this.database.query<Location, [string, number]>(select).all(name, most);
  }

  /** The hash guards against another plank having stored other content meanwhile. */
  restamp({ path, stamp, hash }: Pick<FileRow, "path" | "stamp" | "hash">): void {
    this.database.query("UPDATE files SET stamp = ? WHERE path = ? AND hash = ?").run(stamp, path, hash);
  }

  add({ path, stamp, hash, skipped, chunks, definitions }: Entry): void {
    const { database } = this;
    const addFile = database.query("INSERT INTO files (path, stamp, hash, skipped) VALUES (?, ?, ?, ?)");
    const addChunk = database.query("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)");
    const addTerms = database.query("INSERT INTO terms (rowid, path, name, body) VALUES (?, ?, ?, ?)");
    const addDefinition = database.query("INSERT INTO definitions VALUES (?, ?, ?, ?)");
    const first = Number(addFile.run(path, stamp, hash, skipped ?? null).lastInsertRowid) * IDS_PER_FILE;
    for (const [index, chunk] of chunks.entries()) {
      const meaning = Bun.hash(embeddedText(chunk)).toString(36);
      addChunk.run(first + index, meaning, chunk.startLine, chunk.endLine, chunk.name, chunk.text);
      addTerms.run(first + index, ...columnsOf(chunk));
    }
    for (const [index, { name, startLine, endLine }] of definitions.entries()) {
      addDefinition.run(first + index, name, startLine, endLine);
    }
  }

  remove(path: string): void {
    const { database } = this;
    const file = database.query<{ id: number }, [string]>("SELECT id FROM files WHERE path = ?").get(path);
    if (file === null) {
      return;
    }
    const select = `SELECT chunks.id, ${HIT} FROM ${CHUNKS} WHERE chunks.id ${OF_FILE}`;
    const removeTerms = database.query(
      "INSERT INTO terms (terms, rowid, path, name, body) VALUES ('delete', ?, ?, ?, ?)",
    );
    for (const chunk of database.query<Hit & { id: number }, [number]>(select).all(file.id)) {
      removeTerms.run(chunk.id, ...columnsOf(chunk));
    }
    database.query(`DELETE FROM chunks WHERE id ${OF_FILE}`).run(file.id);
    database.query(`DELETE FROM definitions WHERE id ${OF_FILE}`).run(file.id);
    database.query("DELETE FROM files WHERE id = ?").run(file.id);
  }

  /** Drops all that removed files left behind: their terms are only marked as deleted until this merges them. */
  compact(): void {
    this.write(() => {
      this.database.run("INSERT INTO terms (terms) VALUES ('optimize')");
      this.database.run("DELETE FROM vectors WHERE meaning NOT IN (SELECT meaning FROM chunks)");
    });
  }
}

function columnsOf({ path, name, text }: Hit): string[] {
  return [path, name, text].map((column) => termsOf(column).join(" "));
}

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

function isBusy(error: unknown): boolean {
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
