// A call of plank's as the calls that Claude Code would have made, which is what hooks written for it expect.
import { resolve } from "node:path";
import { renameArguments } from "../../agent/arguments/names.ts";
import { orUndefined } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { quoteWord } from "../../core/text.ts";
import { type Effect, type ToolOutput, effectsOf } from "../../core/tool.ts";
import type { ResolvedCall } from "../../core/turn.ts";
import { expandHome } from "../../platform/paths.ts";
import { type Operation, parsePatch } from "../files/patch/parse.ts";

export interface ClaudeCall {
  /** Its `tool_name` is the first, unless the matcher asks only for another. */
  names: string[];
  input: JsonObject;
  /** What a rule such as `Bash(rm *)` is tested against. */
  tool: string;
  effects: Effect[];
}

const NAMES: Record<string, string[]> = {
  bash: ["Bash"],
  bash_status: ["BashOutput", "TaskOutput"],
  bash_stop: ["KillShell", "TaskStop"],
  read: ["Read"],
  write: ["Write"],
  edit: ["Edit", "MultiEdit"],
  search: ["Grep"],
  glob: ["Glob"],
  list: ["LS"],
  visit_page: ["WebFetch"],
  web_search: ["WebSearch"],
  agent: ["Agent", "Task"],
  skill: ["Skill"],
  task: ["TodoWrite"],
  ask: ["AskUserQuestion"],
  tool_search: ["ToolSearch"],
  mcp_list_resources: ["ListMcpResourcesTool"],
  mcp_read_resource: ["ReadMcpResourceTool"],
};
const NOTEBOOK_EDIT = "NotebookEdit";

/** Every name under which a call of `tool` can reach a hook. */
export function claudeNames(tool: string): string[] {
  return [...namesOf(tool), ...(tool === "edit" ? [NOTEBOOK_EDIT] : [])];
}

function namesOf(tool: string): string[] {
  return Object.hasOwn(NAMES, tool) ? (NAMES[tool] ?? []) : [tool];
}

/** One for each file and each replacement, since a guard looks at one `file_path` and one `new_string`. */
export function claudeCalls(call: ResolvedCall, cwd: string): ClaudeCall[] {
  const { args } = call;
  const { name } = call.tool.spec;
  const whole = (path: unknown) => resolve(cwd, expandHome(textOf(path)));
  const as = (tool: string, input: JsonObject) => ({
    names: namesOf(tool),
    input,
    tool: name,
    effects: effectsOf(call.tool, args),
  });
  const delegation = (job: unknown) => {
    const { task, name: kind = "general-purpose" } = isJsonObject(job) ? job : { task: job, name: args.name };
    return { ...as("agent", { prompt: task, subagent_type: kind }), tool: "agent" };
  };
  switch (name) {
    case "bash": {
      const timeout = typeof args.timeout_sec === "number" ? args.timeout_sec * 1000 : undefined;
      return [as(name, { command: args.command, timeout, run_in_background: args.background })];
    }
    case "run_python": {
      const source = args.input_command ? `${textOf(args.input_command)} | ` : "";
      return [command(`${source}python3 -c ${quoteWord(textOf(args.script))}`)];
    }
    case "read":
    case "view_image":
      return [...new Set([args.path, args.paths].flat().filter(Boolean).map(whole))].map((path) =>
        onFile("read", path, { offset: args.start_line, limit: args.max_lines }),
      );
    case "write":
      return [onFile(name, whole(args.path), { content: args.content })];
    case "edit": {
      const listed: unknown[] = Array.isArray(args.edits) ? args.edits : [];
      const edits = [...(args.new !== undefined || listed.length === 0 ? [args] : []), ...listed];
      // An entry of `edits` keeps the model's spelling until the tool reads it.
      return edits
        .filter(isJsonObject)
        .map((edit) => replacement(whole(args.path), renameArguments(edit, call.tool.spec).args));
    }
    case "delete":
      return removal(whole(args.path));
    case "apply_patch":
      return (orUndefined(() => parsePatch(textOf(args.patch))) ?? []).flatMap((part) =>
        patched(part, whole),
      );
    case "search":
      return [as(name, { pattern: args.query, path: args.path && whole(args.path), glob: args.glob })];
    case "glob":
    case "list":
      return [as(name, { ...args, path: whole(args.path) })];
    case "agent":
      return [delegation(args)];
    case "fanout":
      return [args.tasks].flat().map(delegation);
    case "skill":
      return [as(name, { skill: args.name, args: args.args })];
    default:
      return [as(name, args)];
  }
}

/** Its `tool_input` under one of its names. A guard on `MultiEdit` looks for the replacements in a list. */
export function claudeInput({ input }: ClaudeCall, name: string): JsonObject {
  const { old_string, new_string, replace_all } = input;
  return name === "MultiEdit" ? { ...input, edits: [{ old_string, new_string, replace_all }] } : input;
}

/** Its `tool_response`. A command's two streams are one in plank. */
export function claudeResponse({ tool, input }: ClaudeCall, { text }: ToolOutput): unknown {
  if (tool === "bash") {
    return { stdout: text, stderr: "", interrupted: false };
  }
  return "file_path" in input ? { filePath: input.file_path, success: true, content: text } : text;
}

/** Whether it only stands for a deletion, so that a formatter would find no file afterwards. */
export function isStandIn({ effects }: ClaudeCall): boolean {
  return effects.some(({ kind }) => kind === "delete");
}

function command(line: string): ClaudeCall {
  const effects: Effect[] = [{ kind: "execute", command: line }];
  return { names: namesOf("bash"), input: { command: line }, tool: "bash", effects };
}

function onFile(tool: "read" | "write" | "edit", path: string, rest: JsonObject): ClaudeCall {
  const isCell = tool === "edit" && path.endsWith(".ipynb");
  return {
    names: isCell ? claudeNames(tool) : namesOf(tool),
    input: { file_path: path, ...(isCell && { notebook_path: path, new_source: rest.new_string }), ...rest },
    tool,
    effects: [{ kind: tool === "read" ? "read" : "write", path }],
  };
}

function replacement(path: string, edit: JsonObject): ClaudeCall {
  const { old, new: next, all = false } = edit;
  return onFile("edit", path, { old_string: old ?? "", new_string: next ?? "", replace_all: all });
}

/** Claude Code deletes with `rm`. A guard on a file's edits is meant for its deletion too. */
function removal(path: string): ClaudeCall[] {
  const emptied = { ...replacement(path, {}), effects: [{ kind: "delete" as const, path }] };
  return [emptied, command(`rm ${quoteWord(path)}`)];
}

function patched(operation: Operation, whole: (path: string) => string): ClaudeCall[] {
  const path = whole(operation.path);
  if (operation.kind !== "update") {
    return operation.kind === "add" ? [onFile("write", path, { content: operation.content })] : removal(path);
  }
  const target = whole(operation.moveTo ?? path);
  const edits = operation.hunks.map((hunk) => ({ old: hunk.old.join("\n"), new: hunk.new.join("\n") }));
  const changes = (edits.length > 0 ? edits : [{}]).map((edit) => replacement(target, edit));
  return target === path ? changes : [...removal(path), ...changes];
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
