import { dirname } from "node:path";
import type { Conversation } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { type Skill, skillName } from "./skill-file.ts";

const LOADED_KEY = "skills.loaded";
const MOST_SHARE_OF_WINDOW = 0.5;
const FENCED = /^[^\S\n]*(`{3,}(?=[^`\n]*$)|~{3,}).*$[^]*?(?:^[^\S\n]*\1[`~]*[^\S\n]*$|(?![^]))/gm;
const INLINE = /(?<!`)(`{1,8})(?!`)(?:(?!\n\n)[^]){1,4096}?(?<!`)\1(?!`)/g;
/** Not within a word, and not the start of a path, a call or an assignment. */
const MENTION = /(?<=^|[\s(["'“‘*,])\$([\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*)(?![\p{L}\p{M}\p{N}_/(=[$-]|\.\w)/gu;

interface Mention {
  name: string;
  /** The rest of the prompt, for a mention that opens it. */
  args: string;
}

/** The skill as the model reads it. */
export function renderSkill({ name, path, body, allowed, forbidden }: Skill, args: string): string {
  const folder = path === undefined ? "" : ` folder=${JSON.stringify(dirname(path))}`;
  const instructions = body.replaceAll("$ARGUMENTS", () => args || "(see the user's request)");
  const toolLimits = [
    allowed === undefined ? [] : `allowed-tools: ${allowed.join(", ") || "none"}`,
    forbidden.length === 0 ? [] : `disallowed-tools: ${forbidden.join(", ")}`,
  ].flat();
  return [`<skill name="${name}"${folder}>`, ...toolLimits, instructions, "</skill>"]
    .join("\n")
    .toWellFormed();
}

/**
 * The text to add to the conversation, or undefined if the model can read it there already.
 * The messages themselves tell, so the answer is right after a resume, a rollback or a compaction.
 */
export function load(skill: Skill, args: string, turn: Turn): string | undefined {
  const { conversation, contextWindow } = turn;
  const text = renderSkill(skill, args);
  if (holds(conversation, text)) {
    return undefined;
  }
  const tokens = estimateTokens(text);
  if (tokens > contextWindow * MOST_SHARE_OF_WINDOW) {
    throw new Failure(
      `The skill ${skill.name} (about ${plural(tokens, "token")}) would take over half of the window, so it is not loaded.`,
    );
  }
  const others = [...loadedSkills(conversation)].filter(([name]) => name !== skill.name);
  conversation.setState(LOADED_KEY, [...others, [skill.name, args]]);
  return text;
}

export function holds(conversation: Conversation, text: string): boolean {
  return conversation.messages().some((message) => message.text.includes(text));
}

/** The arguments of each skill that has been loaded, by its name, oldest first. */
export function loadedSkills(conversation: Conversation): Map<string, string> {
  const stored = conversation.state(LOADED_KEY);
  const pairs: unknown[] = Array.isArray(stored) ? stored : [];
  return new Map(pairs.filter(Array.isArray).map(([name, args]) => [String(name), String(args)]));
}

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
