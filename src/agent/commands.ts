import { UsageError } from "../core/failure.ts";
import { nearestWord } from "../core/text.ts";
import type { SlashCommand } from "../core/turn.ts";

const HELP_COLUMN = 24;
const OTHER_INPUT = [
  ["@PATH[:10-20]", "Attach a file, or some of its lines"],
  ["$SKILL", "Load a skill for the prompt; see /skills"],
  ["!COMMAND", "Run a command, and show the model"],
  ["!!COMMAND", "Run a command for you alone"],
  ["Ctrl-J, \\ Enter", "Start a new line"],
  ["Tab", "Complete a command or a path"],
  ["Ctrl-G", "Edit the prompt in $EDITOR"],
  ["Ctrl-V", "Attach the clipboard's image"],
  ["Up, Ctrl-R", "Recall or search earlier prompts"],
  ["Esc, Ctrl-C", "Stop the model"],
  ["Esc twice", "Go back to an earlier prompt"],
] as const;

export interface Invocation {
  name: string;
  argument: string;
}

/**
 * `/name argument`. A path such as `/etc/hosts is broken` is a prompt, and so is text after a space.
 * So is `/notes.txt is broken`, unless one of `commands` has that name.
 */
export function parseInvocation(text: string, commands?: () => SlashCommand[]): Invocation | undefined {
  const [, written = "", argument = ""] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(text.trimEnd()) ?? [];
  const name = written.normalize().toLowerCase();
  const isPlain = /^[a-z][\w-]*(?::[\w:.-]*)?$/.test(name);
  const isCommand = isPlain || (name !== "" && commands?.().some((command) => command.name === name));
  return isCommand ? { name, argument } : undefined;
}

export function findCommand(commands: SlashCommand[], name: string): SlashCommand {
  const command = commands.find((candidate) => candidate.name === name) ?? findVariant(commands, name);
  if (command === undefined) {
    const names = commands.map((candidate) => candidate.name);
    const nearest = nearestWord(name, names);
    throw new UsageError(`Unknown command /${name}. ${nearest ? `Did you mean /${nearest}?` : "See /help."}`);
  }
  return command;
}

function findVariant(commands: SlashCommand[], name: string): SlashCommand | undefined {
  const base = commands.find((candidate) => candidate.variants && name.startsWith(`${candidate.name}:`));
  const variant = name.slice(name.indexOf(":") + 1);
  return base && { ...base, run: (argument, signal) => base.run(argument, signal, variant) };
}

/** A command that only shows something. `advice` is for someone who gives it an argument. */
export function listingCommand(
  name: string,
  summary: string,
  advice: string,
  list: () => string,
): SlashCommand {
  const run = async (argument: string) => {
    if (argument !== "") {
      throw new UsageError(`/${name} takes no arguments. ${advice}`);
    }
    return list();
  };
  return { name, summary, immediate: true, run };
}

export function basicCommands(all: () => SlashCommand[], quit: () => void): SlashCommand[] {
  const leave = async () => {
    quit();
    return undefined;
  };
  return [
    { name: "help", summary: "List the commands", immediate: true, run: async () => helpText(all()) },
    { name: "quit", summary: "Leave plank", run: leave },
    { name: "exit", summary: "Leave plank", run: leave },
  ];
}

function helpText(commands: SlashCommand[]): string {
  const rows = commands
    .toSorted((left, right) => left.name.localeCompare(right.name))
    .map(({ name, usage, summary }) => helpRow(`/${name} ${usage ?? ""}`.trimEnd(), summary));
  return [...rows, "", ...OTHER_INPUT.map(([form, summary]) => helpRow(form, summary))].join("\n");
}

function helpRow(form: string, summary: string): string {
  const lead =
    form.length < HELP_COLUMN - 1 ? form.padEnd(HELP_COLUMN) : `${form}\n${"".padEnd(HELP_COLUMN)}`;
  return lead + summary;
}
