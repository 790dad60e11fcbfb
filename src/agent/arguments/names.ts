import type { ToolSpec } from "../../core/conversation.ts";
import { propertiesOf } from "../../core/json-schema.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { traitsOf } from "../../core/tool.ts";
import { fold } from "./tool-names.ts";

/** Other names for an argument. One applies only to a tool that lacks it and has the argument meant. */
const ALIASES: Record<string, string> = {
  path: "file file_path file_name target_file absolute_path relative_path dir dir_path directory target_directory folder",
  paths: "files file_paths",
  content: "text contents file_text file_content body",
  old: "old_string old_str old_text old_content search find",
  new: "new_string new_str new_text new_content replace replacement",
  all: "replace_all",
  start_line: "offset start line_start from_line",
  max_lines: "limit lines count num_lines line_count",
  count: "lines max_lines limit",
  query: "pattern q text search search_term search_query",
  pattern: "glob glob_pattern query",
  glob: "include include_pattern file_pattern",
  regex: "is_regex is_regexp use_regex",
  context: "context_lines -C",
  command: "cmd script shell_command command_line",
  timeout_sec: "timeout timeout_secs timeout_seconds",
  timeout: "timeout_sec",
  background: "run_in_background is_background",
  job: "job_id id bash_id shell_id",
  script: "code",
  patch: "input diff",
  url: "uri link",
  text: "content fact",
  task: "task_prompt prompt message",
  tasks: "plan todos",
  files: "files_to_include",
  name: "skill profile subagent_type agent_type",
  target: "id agent agent_id name",
  targets: "target id ids agent agents agent_id agent_ids name",
  input: "message text",
  options: "choices",
  multi: "multi_select multiple",
};

/** Remarks for a reader, and limits on output that plank sets itself. */
const COSMETIC = new Set(
  "description explanation justification reason thought max_output_bytes max_output_tokens max_results line_numbers"
    .split(" ")
    .map(fold),
);

/** Declared only while a local model is loaded. A result says so when it was ignored. */
const PASSED_ON = "suspend_model";

export const ENVELOPES = ["arguments", "parameters", "args", "params", "input"];

interface Renamed {
  args: JsonObject;
  problems: string[];
}

/** Gives each argument its declared name, and reports those that have none and may matter. */
export function renameArguments(received: JsonObject, spec: ToolSpec): Renamed {
  const declared = Object.keys(propertiesOf(spec.parameters));
  const args = new Map<string, unknown>();
  const problems: string[] = [];
  for (const [key, value] of Object.entries(translateIdioms(spec.name, unwrap(received, declared)))) {
    const name = declaredName(key, declared, takesAnyName(spec.parameters));
    if (name === undefined) {
      problems.push(...(mayMatter(key, value) ? [`${key}: no such argument`] : []));
    } else if ((args.get(name) ?? null) === null) {
      args.set(name, value);
    } else if (value !== null && !Bun.deepEquals(args.get(name), value)) {
      problems.push(`${name}: given twice, with different values`);
    }
  }
  return { args: Object.fromEntries(args), problems };
}

/** Rewrites the arguments that other agents give in another unit or shape, not only under another name. */
function translateIdioms(tool: string, args: JsonObject): JsonObject {
  const { translate } = traitsOf(tool);
  const entries = Object.entries(args).flatMap(([key, value]) =>
    Object.entries(
      translate?.(key, value, args) ?? translate?.(key, unspelled(key, value), args) ?? { [key]: value },
    ),
  );
  const translated = Object.fromEntries(entries);
  // A translation that lands on a name in use would hide one of the two.
  return Object.keys(translated).length === entries.length ? translated : args;
}

/** Formats such as Qwen's XML write every value as text. What is to be written stays as it is spelled. */
function unspelled(key: string, value: unknown): unknown {
  const isSpelled =
    typeof value === "string" && key !== "content" && /^\s*(?:true|false|\[\s*["{][^]*\])\s*$/.test(value);
  return isSpelled ? (parseJsonObject(`{"value":${value}}`)?.value ?? value) : value;
}

function declaredName(key: string, declared: string[], open: boolean): string | undefined {
  if (open || declared.includes(key) || key === PASSED_ON) {
    return key;
  }
  const folded = declared.filter((name) => fold(name) === fold(key));
  const candidates = folded.length > 0 ? folded : declared.filter((name) => isAlias(key, name));
  return candidates.length === 1 ? candidates[0] : undefined;
}

function isAlias(key: string, name: string): boolean {
  return Object.hasOwn(ALIASES, name) && (ALIASES[name] ?? "").split(" ").map(fold).includes(fold(key));
}

function takesAnyName({ properties, additionalProperties, patternProperties }: JsonObject): boolean {
  return Boolean(patternProperties ?? additionalProperties ?? properties === undefined);
}

function mayMatter(key: string, value: unknown): boolean {
  const isUsualEncoding = key === "encoding" && typeof value === "string" && fold(value) === "utf8";
  const isNothing = value === null || value === "" || value === "null";
  return !isNothing && !COSMETIC.has(fold(key)) && !isUsualEncoding;
}

/** Models sometimes put the arguments inside one more `{"arguments": …}`. */
function unwrap(args: JsonObject, declared: string[]): JsonObject {
  const [key = "", ...others] = Object.keys(args);
  const inner = args[key];
  const isEnvelope = others.length === 0 && ENVELOPES.includes(key) && !declared.includes(key);
  return isEnvelope && declared.length > 0 && isJsonObject(inner) ? inner : args;
}
