import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";

/** Agents differ on the unit of a bare `timeout`. From here up it is too long to be seconds. */
const SURELY_MILLISECONDS = 10_000;

/** Rewrites the arguments that other agents give in another unit or shape, not only under another name. */
export function translateIdioms(tool: string, args: JsonObject): JsonObject {
  const entries = Object.entries(args).flatMap(([key, value]) =>
    Object.entries(
      translate(tool, key, value, args) ?? translateText(tool, key, value, args) ?? { [key]: value },
    ),
  );
  const translated = Object.fromEntries(entries);
  // A translation that lands on a name in use would hide one of the two.
  return Object.keys(translated).length === entries.length ? translated : args;
}

/** Formats such as Qwen's XML write every value as text. */
function translateText(tool: string, key: string, value: unknown, args: JsonObject): JsonObject | undefined {
  // What is to be written stays as it is spelled.
  const isSpelled =
    isText(value) && key !== "content" && /^\s*(?:true|false|\[\s*["{][^]*\])\s*$/.test(value);
  const parsed = isSpelled ? parseJsonObject(`{"value":${value}}`) : undefined;
  return parsed && translate(tool, key, parsed.value, args);
}

function translate(tool: string, key: string, value: unknown, args: JsonObject): JsonObject | undefined {
  switch (tool) {
    case "bash":
      return forBash(key, value);
    case "bash_status":
      return key === "wait_ms" ? seconds("refresh_sec", value) : undefined;
    case "read":
      return forRead(key, value, args);
    case "list":
      // One level is listed, and the result shows which entries are folders.
      return key === "depth" ? {} : undefined;
    case "search":
      return forSearch(key, value);
    case "task":
      // With `merge: true` the list is partial, so setting it would drop the other tasks.
      return key === "merge" && value === false ? {} : undefined;
    case "ask":
      return key === "questions" ? onlyObjectIn(value) : undefined;
    case "write":
      return key === "content" && isJsonFile(args) && Array.isArray(value)
        ? { content: JSON.stringify(value) }
        : undefined;
    default:
      return undefined;
  }
}

function forBash(key: string, value: unknown): JsonObject | undefined {
  if (key === "timeout_ms" || (key === "timeout" && Number(value) >= SURELY_MILLISECONDS)) {
    return seconds("timeout_sec", value);
  }
  if ((key === "workdir" || key === "cwd") && (value === "." || value === "./")) {
    return {};
  }
  if ((key === "command" || key === "cmd") && Array.isArray(value) && value.every(isText)) {
    return { [key]: commandLine(value) };
  }
  return undefined;
}

/** An argument list stays one command, whatever its words contain. */
function commandLine(words: string[]): string {
  const [program = "", option = "", script = ""] = words;
  if (words.length === 3 && /(?:^|\/)(?:ba)?sh$/.test(program) && /^-l?c$/.test(option)) {
    return script;
  }
  const quote = (word: string) => (/^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return words.length === 1 ? program : words.map(quote).join(" ");
}

function forRead(key: string, value: unknown, args: JsonObject): JsonObject | undefined {
  if (key === "path" && Array.isArray(value)) {
    return { paths: value };
  }
  const start = Math.max(1, Number(args.start_line ?? args.line_start ?? args.offset ?? args.start ?? 1));
  const isEnd = key === "end_line" || key === "line_end";
  return isEnd && Number(value) >= start ? { max_lines: Number(value) - start + 1 } : undefined;
}

function forSearch(key: string, value: unknown): JsonObject | undefined {
  const isInverse = ["ignore_case", "ignoreCase", "case_insensitive", "-i"].includes(key);
  return isInverse && typeof value === "boolean" ? { case_sensitive: !value } : undefined;
}

function onlyObjectIn(value: unknown): JsonObject | undefined {
  return Array.isArray(value) && value.length === 1 && isJsonObject(value[0]) ? value[0] : undefined;
}

function seconds(key: string, milliseconds: unknown): JsonObject | undefined {
  return Number(milliseconds) > 0 ? { [key]: Number(milliseconds) / 1000 } : undefined;
}

function isJsonFile({ path, file_path: filePath, filename }: JsonObject): boolean {
  return [path, filePath, filename].some((name) => isText(name) && name.endsWith(".json"));
}

function isText(value: unknown): value is string {
  return typeof value === "string";
}
