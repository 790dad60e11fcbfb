// The pieces that graders and solutions are made of. They work with GNU and macOS tools, and bash 3.2.
import { singleQuoted } from "../../../core/text.ts";
import { START } from "../repository.ts";

/** A file's content, written indented between a line break and the closing backtick's line. */
export function text([content = ""]: TemplateStringsArray): string {
  const lines = content.split("\n").slice(1, -1);
  const indent = lines[0]?.search(/\S/) ?? 0;
  return lines.map((line) => `${line.slice(indent)}\n`).join("");
}

export function all(...commands: string[]): string {
  return commands.map((command) => `{ ${command}; }`).join(" && ");
}

/** The reply has the right value and none of the wrong ones, and the question changed no file. */
export function answers(right: string, wrong: string[]): string {
  return all(
    `grep -qiwE ${singleQuoted(right)} "$ANSWER"`,
    `! grep -qiwE ${singleQuoted(wrong.join("|"))} "$ANSWER"`,
    changesOnly(),
  );
}

/** No committed file but these was changed or removed. */
export function changesOnly(...paths: string[]): string {
  const exclusions = paths.map((path) => singleQuoted(`:!${path}`)).join(" ");
  return `git diff --quiet --diff-filter=a --no-renames ${START} -- . ${exclusions}`;
}

/** Only these files changed, and each lost no line but blank ones and those that match its pattern. */
export function edits(patterns: Record<string, string>): string {
  const diff = `git diff --ignore-space-at-eol --output-indicator-old='<' ${START}`;
  const kept = Object.entries(patterns).map(
    ([path, pattern]) =>
      `test -f ${path} && ! ${diff} -- ${path} | grep '^<.' | grep -qvE ${singleQuoted(pattern)}`,
  );
  return all(changesOnly(...Object.keys(patterns)), ...kept);
}

/** For `edits`: the file may gain lines, and lose none. */
export const NO_LINE = "^$";

export function contains(path: string, pattern: string): string {
  return `grep -qE ${singleQuoted(pattern)} ${path}`;
}

export function lacks(paths: string, pattern: string): string {
  return `! grep -qE ${singleQuoted(pattern)} ${paths}`;
}

export function prints(command: string, output: string): string {
  return `test "$(${command})" = ${singleQuoted(output)}`;
}

export function python(...statements: string[]): string {
  return `python3 -c ${singleQuoted(statements.join("\n"))}`;
}

export function node(...statements: string[]): string {
  return `node -e ${singleQuoted(statements.join(";\n"))}`;
}

export function substitute(expression: string, ...paths: string[]): string {
  return all(...paths.map((path) => `sed -i.old ${singleQuoted(expression)} ${path} && rm ${path}.old`));
}

export function append(path: string, ...lines: string[]): string {
  return `printf '%s\\n' ${lines.map(singleQuoted).join(" ")} >> ${path}`;
}

export function writes(path: string, content: string): string {
  return `printf %s ${singleQuoted(content)} > ${singleQuoted(path)}`;
}
