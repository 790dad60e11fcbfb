// `$ARGUMENTS`, `$0` and the like in a skill's text, and the commands that it asks to have run.
import { dirname } from "node:path";
import { quoteWord } from "../../core/text.ts";
import type { Skill } from "./skill-file.ts";

export const FENCED = /^[^\S\n]*(`{3,}(?=[^`\n]*$)|~{3,}).*$[^]*?(?:^[^\S\n]*\1[`~]*[^\S\n]*$|(?![^]))/gm;
const PLACEHOLDER = /((?<!\\)\\)?\$(ARGUMENTS(?:\[\d+\])?|\w+|\{\w+\})/g;
const WORD = /(?:"[^"]*"|(?<!\p{L})'[^']*'|“[^”]*”|\S)+/gu;
/** !`command`, or a block fenced with ```! */
const INLINE_COMMAND = /(?<=^|\s)!`([^`\n]+)`|^[^\S\n]*```![^\S\n]*\n([^]*?)\n[^\S\n]*```/gm;
/** It means the same to a shell inside quotes and outside them, but for being split at spaces. */
const INERT = /^[\p{L}\p{N}_@%+=:,./ -]*$/u;

export interface Invocation {
  args: string;
  project: string;
  sessionId: string;
}

/** The skill's text with its placeholders filled. What goes in is never read for placeholders itself. */
export function filledBody(skill: Skill, invocation: Invocation): string {
  const { body, isScripted } = skill;
  // In a plain skill's code, `$1` is a shell's.
  const code = isScripted ? [] : [...body.matchAll(FENCED)];
  const isCode = (at: number) => code.some(({ index, 0: block }) => at >= index && at < index + block.length);
  return fill(body, skill, invocation, ({ written, value, at }) => {
    if (written === "$ARGUMENTS") {
      return value || "(see the user's request)";
    }
    return /^\$\d/.test(written) && isCode(at) ? written : value;
  });
}

/** The commands in the skill's text. One is not `runnable` if what the user typed would be read as shell syntax. */
export function inlineCommands(skill: Skill, invocation: Invocation): { line: string; runnable: boolean }[] {
  const found = skill.isScripted ? [...skill.body.matchAll(INLINE_COMMAND)] : [];
  return [...new Set(found.map(([, short, block = ""]) => short ?? block))].map((source) => {
    let runnable = true;
    const line = fill(source, skill, invocation, ({ written, value, at }) => {
      if (written.startsWith("${")) {
        return quotedAt(source.slice(0, at), value);
      }
      runnable &&= INERT.test(value);
      return value;
    });
    return { line, runnable };
  });
}

/** `value` as one piece of text, after a start of a command that may have left a quote open. */
function quotedAt(start: string, value: string): string {
  const [open = ""] = /["']/.exec(start.replaceAll(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(["'][^]*)/g, "$1")) ?? [];
  return quoteWord(value) === value ? value : open + quoteWord(value) + open;
}

type Insert = (found: { written: string; value: string; at: number }) => string;

function fill(text: string, skill: Skill, { args, project, sessionId }: Invocation, insert: Insert): string {
  const words = (args.match(WORD) ?? []).map((word) =>
    word.replaceAll(/"([^"]*)"|(?<!\p{L})'([^']*)'|“([^”]*)”/gu, "$1$2$3"),
  );
  // Command files once counted from `$1`, and no author passes over the first argument.
  const first = skill.isCommand && !/\$(?:0|ARGUMENTS\[)/.test(skill.body) ? 1 : 0;
  const values = new Map<string, string | undefined>([
    ...skill.argumentNames.map((name, index): [string, string] => [name, words[index] ?? ""]),
    ...words.map((word, index): [string, string] => [String(index + first), word]),
    ...words.map((word, index): [string, string] => [`ARGUMENTS[${index}]`, word]),
    ["ARGUMENTS", args],
    ["{CLAUDE_SKILL_DIR}", skill.path && dirname(skill.path)],
    ["{CLAUDE_PROJECT_DIR}", project],
    ["{CLAUDE_SESSION_ID}", sessionId],
  ]);
  return text.replaceAll(
    PLACEHOLDER,
    (whole: string, escape: string | undefined, key: string, at: number) => {
      const value = values.get(key);
      const written = `$${key}`;
      if (escape !== undefined) {
        return value !== undefined || (skill.isScripted && /^\d/.test(key)) ? written : whole;
      }
      return value === undefined ? written : insert({ written, value, at });
    },
  );
}
