import { skillName } from "./skill-file.ts";

export interface Mention {
  name: string;
  /** The rest of the prompt, for a mention that opens it. */
  args: string;
}

const FENCED = /^[^\S\n]*(`{3,}(?=[^`\n]*$)|~{3,}).*$[^]*?(?:^[^\S\n]*\1[`~]*[^\S\n]*$|(?![^]))/gm;
const INLINE = /(?<!`)(`{1,8})(?!`)(?:(?!\n\n)[^]){1,4096}?(?<!`)\1(?!`)/g;
/** Not within a word, and not the start of a path, a call or an assignment. */
const MENTION = /(?<=^|[\s(["'“‘*,])\$([\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*)(?![\p{L}\p{M}\p{N}_/(=[$-]|\.\w)/gu;

/** Each `$name` outside code, once. A name in capitals is a shell variable. */
export function findSkillMentions(prompt: string): Mention[] {
  const text = prompt.trim();
  const blank = (code: string) => "`".repeat(code.length);
  const prose = text.replaceAll(FENCED, (code) => " ".repeat(code.length)).replaceAll(INLINE, blank);
  const mentions = new Map<string, Mention>();
  for (const { 0: whole, 1: written = "", index } of prose.matchAll(MENTION)) {
    const name = skillName(written);
    const isVariable = /^[A-Z\d_]+$/.test(written);
    if (!isVariable && !mentions.has(name)) {
      mentions.set(name, { name, args: index === 0 ? text.slice(whole.length).trim() : "" });
    }
  }
  return [...mentions.values()];
}
