import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { runEditor } from "../../platform/editor.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { writeAtomically } from "../../platform/paths.ts";
import type { MemoryFile } from "./files.ts";
import { type MemoryStore, describeChange } from "./store.ts";

interface Section {
  file: MemoryFile;
  text: string;
}

const HINT =
  "<!-- One bullet for each entry, between the markers. Tags: [user] [feedback] [project] [reference] [pinned] -->";

/** Edits both files as one buffer. Whenever the buffer cannot be saved in full, it stays on disk. */
export async function editMemory(store: MemoryStore, { person, warn }: Host): Promise<string> {
  const sections: Section[] = [];
  for (const file of store.files) {
    await store.text(file).then(
      (text) => sections.push({ file, text: endLine(text) }),
      (error: unknown) => warn(describeError(error)),
    );
  }
  if (sections.length === 0) {
    throw new Failure("There is no memory file that plank can edit.");
  }
  const path = join(store.home, `memory-edit-${crypto.randomUUID().slice(0, 8)}.md`);
  const shown = [
    `${HINT}\n`,
    ...sections.map(({ file, text }) => `${opener(file)}\n${text}${closer(file)}\n`),
  ].join("\n");
  writeAtomically(path, shown);
  const reports: string[] = [];
  try {
    const texts = await editUntilWhole(path, sections, person);
    for (const [index, section] of sections.entries()) {
      reports.push(...(await save(store, section, texts[index] ?? section.text)));
    }
  } catch (error) {
    const isEdited =
      (await Bun.file(path)
        .text()
        .catch(() => shown)) !== shown;
    if (!isEdited) {
      rmSync(path, { force: true });
    }
    const kept = isEdited ? ` Your edit is kept in ${path}.` : "";
    throw new Failure([...reports, `${describeError(error)}${kept}`].join("\n"));
  }
  rmSync(path, { force: true });
  return reports.length > 0
    ? `${reports.join("\n")}\nIt takes effect in the next session.`
    : "Memory is unchanged.";
}

async function editUntilWhole(path: string, sections: Section[], person: Person): Promise<string[]> {
  for (;;) {
    await person.lendTerminal(() => runEditor(path));
    const split = splitBuffer(decodeTypedText(readFileSync(path)), sections);
    if (Array.isArray(split)) {
      return split;
    }
    if (!(await person.confirm(`${split.problem} Edit again?`))) {
      throw new Failure(`${split.problem} Nothing was saved.`);
    }
  }
}

function splitBuffer(buffer: string, sections: Section[]): string[] | { problem: string } {
  const lines = buffer.split("\n");
  const markers = sections.flatMap(({ file }) => [opener(file), closer(file)]);
  const texts = sections.map(() => "");
  let passed = 0;
  let stray: number | undefined;
  for (const [index, line] of lines.entries()) {
    const bare = line.trim();
    if (bare === markers[passed]) {
      passed += 1;
    } else if (markers.includes(bare)) {
      return {
        problem: `Line ${index + 1} has a marker out of place; expected ${markers[passed] ?? "no more"}.`,
      };
    } else if (passed % 2 === 1) {
      texts[(passed - 1) / 2] += `${line}\n`;
    } else if (bare !== "" && bare !== HINT) {
      stray ??= index + 1;
    }
  }
  if (passed < markers.length) {
    return { problem: `The marker ${markers[passed]} is missing.` };
  }
  return stray === undefined
    ? texts
    : { problem: `Line ${stray} is outside the markers, so it belongs to no file.` };
}

async function save(store: MemoryStore, { file, text }: Section, edited: string): Promise<string[]> {
  if (edited === text.replaceAll("\r", "\n")) {
    return [];
  }
  const changes = await store.rewrite(file, (current) => {
    // What another session appended in the meantime stays. Any other change cannot be merged safely.
    if (!endLine(current).startsWith(text)) {
      throw new Failure(`${file.path} changed while you were editing, so it was not written.`);
    }
    return edited + endLine(current).slice(text.length);
  });
  return [`Saved ${file.path}`, ...changes.map(describeChange)];
}

function opener({ scope, path }: MemoryFile): string {
  return `<!-- ${scope} memory: ${path.replaceAll(/[\r\n]/g, " ")} -->`;
}

function closer({ scope }: MemoryFile): string {
  return `<!-- end of ${scope} memory -->`;
}

function endLine(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}
