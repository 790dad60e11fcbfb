// The opening words of a command that "Always" offers to cover.
import type { Word } from "./shell-line.ts";

/** These run any command, change the shell itself, or do a harm that lies wholly in their arguments. */
const NO_PREFIX = new Set(
  (
    "! { } if then elif else fi for while until do done case function select . source eval exec export alias set unset trap cd " +
    "builtin busybox caffeinate command coproc doas env ionice nice nohup setsid stdbuf su sudo time timeout watch xargs " +
    "awk sed find rg sort echo printf cat tee rm rmdir mv cp ln dd truncate shred chmod chown kill pkill killall " +
    "curl wget ssh scp rsync nc open osascript"
  ).split(" "),
);

/** These say nothing of what will run without the word that follows. */
const NEEDS_NEXT =
  /^(git|gh|npm|pnpm|yarn|bun|deno|cargo|go|swift|dotnet|docker|kubectl|brew|uv|poetry|pip3?|bundle|npx|bunx|uvx|python[\d.]*|node|ruby|perl|php|(ba|da|k|z)?sh|run|exec|x|dlx|compose|-m)$/;

const ASSIGNMENT = /^[A-Za-z_]\w*=/;
const PLAIN_WORD = /^(-m|[\w@./][\w@+=:,./-]{0,79})$/;
const SUBCOMMAND = /^[a-z][a-z-]*$/;

/** A pattern such as `npm test *`, or nothing where any prefix would cover too much. */
export function prefixOf(words: Word[]): string | undefined {
  const texts = words.map(({ text }) => text);
  const nameAt = (index: number) => texts[index]?.replace(/^.*\//s, "") ?? "";
  const start = texts.findIndex((text) => !ASSIGNMENT.test(text));
  if (start < 0 || NO_PREFIX.has(nameAt(start))) {
    return undefined;
  }
  let last = SUBCOMMAND.test(texts[start + 1] ?? "") ? start + 1 : start;
  while (NEEDS_NEXT.test(nameAt(last))) {
    last += 1;
  }
  const opening = texts.slice(0, last + 1);
  const isWhole = last < texts.length && opening.every((text) => PLAIN_WORD.test(text));
  return isWhole && !NO_PREFIX.has(nameAt(last)) ? `${opening.join(" ")} *` : undefined;
}
