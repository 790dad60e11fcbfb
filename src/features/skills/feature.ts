import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure, UsageError, describeError } from "../../core/failure.ts";
import { estimateTokens, headWithin } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { type Entry, SkillCatalog, isUsable } from "./catalog.ts";
import { ToolLimits } from "./limits.ts";
import { findSkillMentions, holds, load, loadedSkills, renderSkill } from "./loading.ts";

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
  const following = new WeakMap<Conversation, string[]>();
  const follow = (text: string, { conversation }: Turn) =>
    following.set(conversation, [...(following.get(conversation) ?? []), text]);
  const index = () => (hasTools ? indexOf(catalog) : undefined);
  return {
    stage: "skills",
    tools: [skillTool(catalog, limits, follow)],
    commands: [skillsCommand(catalog)],
    skills: () => catalog.entries().flatMap(commandOf),
    async beforeTurn({ lane, conversation }) {
      appendOnce(conversation, lane === MAIN_LANE ? index() : undefined);
    },
    beforePrompt: async (text, turn) => loadMentioned(catalog, limits, text, turn),
    async aroundCall(call, next, turn) {
      limits.check(call, turn);
      return next(call);
    },
    async beforeStep({ conversation }) {
      for (const text of following.get(conversation)?.splice(0) ?? []) {
        appendOnce(conversation, text);
      }
    },
    survivesCompaction: (turn) => [index() ?? [], keptSkills(catalog, turn)].flat().join("\n") || undefined,
  };
}

function appendOnce(conversation: Conversation, text: string | undefined): void {
  if (text !== undefined && !holds(conversation, text)) {
    conversation.append({ type: "note", text });
  }
}

/** The fullest form that is cheap enough. Someone with no skills of their own pays nothing. */
function indexOf(catalog: SkillCatalog): string | undefined {
  if (catalog.countFolders() > MOST_INDEXED) {
    return INDEX_OF_MANY;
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

function loadMentioned(catalog: SkillCatalog, limits: ToolLimits, prompt: string, turn: Turn): void {
  const mentions = findSkillMentions(prompt);
  const entries = mentions.length > 0 ? catalog.entries() : [];
  for (const { name, args } of mentions) {
    const entry = entries.find((candidate) => candidate.name === name);
    try {
      if (entry !== undefined && !isUsable(entry)) {
        throw new Failure(`$${name} is not loaded: ${entry.problem}`);
      }
      if (!entry?.forUser) {
        continue;
      }
      const text = load(entry, args, turn);
      limits.impose(entry, turn);
      if (text !== undefined) {
        turn.conversation.append({ type: "note", text });
        turn.emit({ type: "notice", text: `Loaded the skill ${name}.` });
      }
    } catch (error) {
      turn.emit({ type: "notice", level: "warning", text: describeError(error) });
    }
  }
}

/** The newest skills word for word, as far as there is room, and the others by name. */
function keptSkills(catalog: SkillCatalog, { conversation, contextWindow }: Turn): string[] {
  const skills = catalog.usable();
  let room = contextWindow * KEPT_SHARE;
  return [...loadedSkills(conversation)].toReversed().flatMap(([name, args]) => {
    const skill = skills.find((candidate) => candidate.name === name);
    if (skill === undefined) {
      return [];
    }
    const text = renderSkill(skill, args);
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
  return entry.forUser ? [{ name, summary, run }] : [];
}

function skillsCommand(catalog: SkillCatalog): SlashCommand {
  return {
    name: "skills",
    summary: "List the skills",
    immediate: true,
    async run(argument) {
      if (argument !== "") {
        throw new UsageError("/skills takes no arguments. To use a skill, type /NAME or $NAME.");
      }
      return catalog.entries().map(describe).join("\n");
    },
  };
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
function skillTool(
  catalog: SkillCatalog,
  limits: ToolLimits,
  follow: (text: string, turn: Turn) => void,
): Tool {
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
      const text = load(skill, args.trim(), turn);
      limits.impose(skill, turn);
      if (text === undefined) {
        return { text: `The skill ${skill.name} is already loaded, above. Follow it.` };
      }
      if (estimateTokens(text) <= resultTokens) {
        return { text };
      }
      follow(text, turn);
      return { text: `The skill ${skill.name} follows.` };
    },
  });
}
