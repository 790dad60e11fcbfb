import type { Database } from "bun:sqlite";
import { openDatabase } from "./database.ts";
import { type Entry, embeddedText } from "./entry.ts";
import type { Hit, Location } from "./project-index.ts";
import type { SkipReason } from "./source.ts";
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
