// How a tool call looks in an editor.
import { resolve } from "node:path";
import type { ToolCall, ToolCallContent, ToolCallLocation } from "@agentclientprotocol/sdk";
import { isJsonObject } from "../../core/json.ts";
import { reveal, sanitize } from "../../core/sanitize.ts";
import { fenced } from "../../core/text.ts";
import { callSubject } from "../../core/tool-text.ts";
import { type Display, type FileDiff, traitsOf } from "../../core/tool.ts";
import { expandHome } from "../../platform/paths.ts";

export function describeCall(name: string, args: unknown, cwd: string): Omit<ToolCall, "toolCallId"> {
  const { kind: own = "other" } = traitsOf(name);
  const kind = own === "lookup" || own === "delegate" ? "other" : own;
  const title = `${sanitize(name)} ${callSubject(args)}`.trimEnd();
  return { title, name, kind, rawInput: args, locations: namedLocations(args, cwd) };
}

function namedLocations(args: unknown, cwd: string): ToolCallLocation[] {
  if (!isJsonObject(args)) {
    return [];
  }
  const { start_line: start } = args;
  const line = typeof start === "number" && start > 0 && start === (start | 0) ? start : undefined;
  return [args.path, args.paths]
    .flat()
    .filter((path) => typeof path === "string")
    .map((path) => ({ path: resolve(cwd, expandHome(path)), line }));
}

export function textContent(markdown: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: markdown } };
}

/** `cwd` is a real path here, since a diff's path is relative to that. */
export function displayContent(display: Display | undefined, cwd: string): ToolCallContent[] {
  if (display?.kind === "diff") {
    return display.files.flatMap((file) => diffContent(file, resolve(cwd, file.path)));
  }
  return display === undefined ? [] : [textContent(fenced(reveal(display.command)))];
}

export function changedLocations(files: FileDiff[], cwd: string): ToolCallLocation[] {
  return files.map(({ path, hunks }) => ({
    path: resolve(cwd, path),
    line: Math.max(1, Number(/^@@ \S+ \+(\d+)/.exec(hunks)?.[1] ?? 1)),
  }));
}

/** One diff for each hunk, so that a small change to a large file stays small. */
function diffContent({ change, hunks, path: shown }: FileDiff, path: string): ToolCallContent[] {
  const bodies = hunks.split(/(?<=^|\n)@@ [^\n]*\n/).slice(1);
  if (bodies.length === 0) {
    return [textContent(fenced(`${change} ${reveal(shown)}`))];
  }
  return bodies.map((body) => ({
    type: "diff",
    path,
    oldText: change === "create" ? null : side(body, "-"),
    newText: side(body, "+"),
  }));
}

function side(hunk: string, sign: "-" | "+"): string {
  const lines = hunk.split("\n");
  return lines
    .map((line, index) => {
      // A backslash line says that the one before it ends the file without a line feed.
      const ending = lines[index + 1]?.startsWith("\\") ? "" : "\n";
      return line[0] === " " || line[0] === sign ? line.slice(1) + ending : "";
    })
    .join("");
}
