import { dirname } from "node:path";
import { z } from "zod";
import { listingCommand } from "../../agent/commands.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { estimateTokens, headWithin, plural } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import { type Entry, SkillCatalog, isUsable } from "./catalog.ts";
import { gather } from "./gather.ts";
import { ToolLimits } from "./limits.ts";
import { FENCED, type Invocation, filledBody } from "./placeholders.ts";
import { type Skill, skillName } from "./skill-file.ts";

const SKILL = declareTool("skill", { routine: true, kind: "lookup", keepsResult: true });

/** The note that names the user's skills is prefilled in every session. */
const MOST_INDEX_TOKENS = 90;
/** More names would not fit, so the first request does not wait for their files to be read. */
const MOST_INDEXED = 30;
const INDEX_OF_MANY = "The user has many skills. Call the skill tool with no name to list them.";
const MOST_SUMMARY_TOKENS = 24;
/** How much of the window the skills that outlive a compaction may take. */
const KEPT_SHARE = 0.08;

export interface Skills extends Feature {
  /** What `$name` completes to. Each is a command too, unless a real one has its name. */
  skills(): SlashCommand[];
}

const LOADED_KEY = "skills.loaded";
const MOST_SHARE_OF_WINDOW = 0.5;
const INLINE = /(?<!`)(`{1,8})(?!`)(?:(?!\n\n)[^]){1,4096}?(?<!`)\1(?!`)/g;
/** Not within a word, and not the start of a path, a call or an assignment. */
const MENTION = /(?<=^|[\s(["'“‘*,])\$([\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*)(?![\p{L}\p{M}\p{N}_/(=[$-]|\.\w)/gu;
/** A command's name may hold `.` and `:`. Only a name that exists is read so. */
const WHOLE_WORD =
  /(?<=^|[\s(["'“‘*,])\$([\p{L}\p{M}\p{N}_.:-]*[\p{L}\p{M}\p{N}_])(?![\p{L}\p{M}\p{N}_/(=[$-]|[.:]\w)/gu;

interface Mention {
  name: string;
  /** The rest of the prompt, for a mention that opens it. */
  args: string;
}

/** Puts off work that appends notes until the results of the step are in. */
type Follow = (work: () => unknown, turn: Turn) => void;

export function skillsFeature(host: Host): Skills {
  if (!host.settings["skills.enabled"]) {
    const run = async () => "Skills are off: skills.enabled is false.";
    return {
      commands: [{ name: "skills", summary: "List the skills", immediate: true, run }],
      skills: () => [],
    };
  }
  const hasTools = host.settings["tools.enabled"];
  const catalog = new SkillCatalog(host);
  const limits = new ToolLimits(host);
  const following = new WeakMap<Conversation, (() => unknown)[]>();
  const follow: Follow = (work, { conversation }) => following.getOrInsert(conversation, []).push(work);
  let hasReported = false;
  const list = () => catalog.entries().map(describe).join("\n");
  const index = () => (hasTools ? indexOf(catalog) : undefined);
  return {
    stage: "skills",
    tools: [skillTool(host, catalog, limits, follow)],
    commands: [listingCommand("skills", "List the skills", "To use a skill, type /NAME or $NAME.", list)],
    skills: () => catalog.entries().flatMap(commandOf),
    observe({ type }) {
      if (type === "session" && !hasReported) {
        hasReported = true;
        catalog.report();
      }
    },
    async openingNotes({ lane, conversation }) {
      appendOnce(conversation, lane === MAIN_LANE ? index() : undefined);
    },
    beforePrompt: (text, turn) => loadMentioned(host, catalog, limits, text, turn),
    async aroundCall(call, next, turn) {
      limits.check(call, turn);
      return next(call);
    },
    async beforeStep({ conversation }) {
      for (const work of following.get(conversation)?.splice(0) ?? []) {
        await work();
      }
    },
    survivesCompaction: (turn) =>
      [index() ?? [], keptSkills(host, catalog, turn)].flat().join("\n") || undefined,
  };
}

function appendOnce(conversation: Conversation, text: string | undefined): void {
  if (text !== undefined && !holds(conversation, text)) {
    conversation.append({ type: "note", text });
  }
}

/** The fullest form that is cheap enough. Someone with no skills of their own pays nothing. */
function indexOf(catalog: SkillCatalog): string | undefined {
  const count = catalog.countFolders();
  if (count === 0 || count > MOST_INDEXED) {
    return count === 0 ? undefined : INDEX_OF_MANY;
  }
  const skills = catalog.installed().filter((skill) => skill.forModel);
  const opening = "Load a skill with the skill tool when one fits the task:";
  const forms = [
    [opening, ...skills.map(({ name, description }) => `${name}: ${description}`)].join("\n"),
    `${opening} ${skills.map(({ name }) => name).join(", ")}`,
    INDEX_OF_MANY,
  ];
  return skills.length > 0 ? forms.find((form) => estimateTokens(form) <= MOST_INDEX_TOKENS) : undefined;
}

function invocationOf(host: Host, args: string): Invocation {
  return { args, project: standingFolder(host.projectRoot), sessionId: host.conversation().id };
}

async function loadMentioned(
  host: Host,
  catalog: SkillCatalog,
  limits: ToolLimits,
  prompt: string,
  turn: Turn,
): Promise<void> {
  const entries = /\$[\p{L}\p{N}_]/u.test(prompt) ? catalog.entries() : [];
  const names = entries.map(({ name }) => name);
  for (const { name, args } of findSkillMentions(prompt, names)) {
    const entry = entries.find((candidate) => candidate.name === name);
    try {
      if (entry !== undefined && !isUsable(entry)) {
        throw new Failure(`$${name} is not loaded: ${entry.problem}`);
      }
      if (!entry?.forUser) {
        continue;
      }
      const text = loadSkill(entry, invocationOf(host, args), turn);
      limits.impose(entry, turn);
      if (text !== undefined) {
        turn.conversation.append({ type: "note", text });
        const loaded = entry.isCommand ? `command /${name}` : `skill ${name}`;
        turn.emit({ type: "notice", text: `Loaded the ${loaded}.` });
      }
      await gather(host, entry, invocationOf(host, args), turn);
    } catch (error) {
      turn.emit({ type: "notice", level: "warning", text: describeError(error) });
    }
  }
}

/** The newest skills word for word, as far as there is room, and the others by name. */
function keptSkills(host: Host, catalog: SkillCatalog, { conversation, contextWindow }: Turn): string[] {
  const skills = catalog.usable();
  let room = contextWindow * KEPT_SHARE;
  return [...loadedSkills(conversation)].toReversed().flatMap(([name, args]) => {
    const skill = skills.find((candidate) => candidate.name === name);
    if (skill === undefined) {
      return [];
    }
    const text = renderSkill(skill, invocationOf(host, args));
    if (estimateTokens(text) > room) {
      return `You were following the skill ${name}. Load it again if you still need it.`;
    }
    room -= estimateTokens(text);
    return text;
  });
}

function commandOf(entry: Entry): SlashCommand[] {
  const { name } = entry;
  if (!isUsable(entry)) {
    return [
      { name, summary: "A skill that cannot be read", run: () => Promise.reject(new Failure(entry.problem)) },
    ];
  }
  const head = headWithin(entry.description, MOST_SUMMARY_TOKENS);
  const summary = head === entry.description ? head : `${head.replace(/\s+\S*$/, "")}…`;
  const run = async (argument: string) => ({ prompt: `$${name} ${argument}`.trimEnd() });
  return entry.forUser ? [{ name, usage: entry.usage, summary, run }] : [];
}

function describe(entry: Entry): string {
  if (!isUsable(entry)) {
    return `${entry.name}\n  ${entry.problem}`;
  }
  const facts = [
    entry.path ?? "built in",
    entry.forModel ? [] : "not for the model",
    entry.forUser ? [] : "for the model only",
  ];
  return `${entry.name} (${facts.flat().join(", ")})\n  ${entry.description}`;
}

/** A result that is too long loses its middle, so a long skill goes to `follow`, which appends it whole. */
function skillTool(host: Host, catalog: SkillCatalog, limits: ToolLimits, follow: Follow): Tool {
  return defineTool({
    name: SKILL,
    description: "Load a skill: instructions for one kind of task. With no name, list the skills.",
    args: z.object({ name: z.string().optional(), args: z.string().optional() }),
    example: { name: "code-review" },
    effects: () => [],
    async run({ name = "", args = "" }, { turn, resultTokens }) {
      if (name.trim() === "") {
        const offered = catalog.usable().filter((skill) => skill.forModel);
        return { text: offered.map((skill) => `${skill.name}: ${skill.description}`).join("\n") || "None." };
      }
      const skill = catalog.require(name);
      if (!skill.forModel) {
        throw new Failure(`only the user can load ${skill.name}. Go on without it, or ask them to.`);
      }
      const invocation = invocationOf(host, args.trim());
      const text = loadSkill(skill, invocation, turn);
      limits.impose(skill, turn);
      const isLong = text !== undefined && estimateTokens(text) > resultTokens;
      follow(() => appendOnce(turn.conversation, isLong ? text : undefined), turn);
      follow(() => gather(host, skill, invocation, turn), turn);
      if (text === undefined) {
        return { text: `The skill ${skill.name} is already loaded, above. Follow it.` };
      }
      return { text: isLong ? `The skill ${skill.name} follows.` : text };
    },
  });
}

/** The skill as the model reads it. */
function renderSkill(skill: Skill, invocation: Invocation): string {
  const { name, path, allowed, forbidden } = skill;
  const folder = path === undefined ? "" : ` folder=${JSON.stringify(dirname(path))}`;
  const instructions = filledBody(skill, invocation);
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
function loadSkill(skill: Skill, invocation: Invocation, turn: Turn): string | undefined {
  const { conversation, contextWindow } = turn;
  const text = renderSkill(skill, invocation);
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
  conversation.setState(LOADED_KEY, [...others, [skill.name, invocation.args]]);
  return text;
}

function holds(conversation: Conversation, text: string): boolean {
  return conversation.messages().some((message) => message.text.includes(text));
}

/** The arguments of each skill that has been loaded, by its name, oldest first. */
function loadedSkills(conversation: Conversation): Map<string, string> {
  const stored = conversation.state(LOADED_KEY);
  const pairs: unknown[] = Array.isArray(stored) ? stored : [];
  return new Map(pairs.filter(Array.isArray).map(([name, args]) => [String(name), String(args)]));
}

/** Each `$name` outside code, once. A name in capitals is a shell variable. */
export function findSkillMentions(prompt: string, known: string[] = []): Mention[] {
  const text = prompt.trim();
  const blank = (code: string) => "`".repeat(code.length);
  const prose = text.replaceAll(FENCED, (code) => " ".repeat(code.length)).replaceAll(INLINE, blank);
  const mentions = new Map<string, Mention>();
  const exact = [...prose.matchAll(WHOLE_WORD)].filter(([, word = ""]) => known.includes(skillName(word)));
  const plain = [...prose.matchAll(MENTION)].filter(
    ({ index }) => !exact.some((other) => other.index === index),
  );
  const found = [...exact, ...plain].sort((left, right) => left.index - right.index);
  for (const { 0: whole, 1: written = "", index } of found) {
    const name = skillName(written);
    const isVariable = /^[A-Z\d_]+$/.test(written);
    if (!isVariable && !mentions.has(name)) {
      mentions.set(name, { name, args: index === 0 ? text.slice(whole.length).trim() : "" });
    }
  }
  return [...mentions.values()];
}
