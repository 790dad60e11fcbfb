import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyEdits, modify } from "jsonc-parser/lib/esm/main.js";
import { Failure, describeError } from "../core/failure.ts";
import { foldName } from "../core/text.ts";
import { withFoldersLocked } from "../platform/lock.ts";
import { realPath, writeAtomically } from "../platform/paths.ts";
import { type JsonDocument, entriesOf, parseJsonDocument, readJsonDocument } from "./jsonc.ts";
import { type SettingKey, findKey, settingEntries } from "./schema.ts";

const BYTE_ORDER_MARK = "\uFEFF";

/**
 * Sets one key in the user's settings and returns the file's path. Comments, order and spelling stay.
 * `null` stands for the default. A file that does not parse is left as it is, and this throws.
 */
export function writeSetting(home: string, key: SettingKey, value: unknown): string {
  const path = join(home, "settings.json");
  try {
    // People keep this file in a repository of dotfiles, behind a link.
    const real = realPath("/", path);
    withFoldersLocked([dirname(real)], () => {
      const text = withSetting(readJsonDocument(path), key, value);
      parseJsonDocument(path, text);
      const before = existsSync(real) ? readFileSync(real, "utf8") : undefined;
      const opening = before?.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
      const body = before?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
      writeAtomically(real, opening + body, before === undefined ? undefined : statSync(real).mode & 0o777);
    });
    return path;
  } catch (error) {
    throw new Failure(`Cannot save ${key}: ${describeError(error)}`);
  }
}

function withSetting(document: JsonDocument, key: SettingKey, value: unknown): string {
  const existing = settingEntries(document).filter(({ name }) => findKey(name) === key);
  if (existing.length > 0) {
    const last = existing.at(-1);
    const edits = existing.map((entry) => ({
      offset: entry.node.offset,
      length: entry.node.length,
      content: JSON.stringify(entry === last ? value : null),
    }));
    return applyEdits(document.text, edits);
  }
  const text = document.root === undefined ? `${document.text.replace(/[^\n]$/, "$&\n")}{}\n` : document.text;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: !indent.startsWith("\t"), tabSize: indent.length, eol: "\n" };
  // Added last, it would come between the last value and that value's comment.
  const options = { formattingOptions, getInsertionIndex: () => 0 };
  return value === null
    ? document.text
    : applyEdits(text, modify(text, pathFor(document, key), value, options));
}

/** Joins the section as the file spells it. Where that name holds something else, the key stays dotted. */
function pathFor({ root }: JsonDocument, key: SettingKey): string[] {
  const [section = "", ...rest] = key.split(".");
  const found = entriesOf(root, () => true).find(({ name }) => foldName(name) === foldName(section));
  return found === undefined || found.node.type === "object"
    ? [found?.name ?? section, rest.join(".")]
    : [key];
}
