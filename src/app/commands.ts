import { UsageError } from "../core/failure.ts";
import type { SlashCommand } from "../core/feature.ts";
import { nearestWord } from "../core/text.ts";

export interface Invocation {
  name: string;
  argument: string;
}

/** `/name argument`. A path such as `/etc/hosts is broken` is a prompt, and so is text after a space. */
export function parseInvocation(text: string): Invocation | undefined {
  const match = /^\/([a-z][\w:-]*)(?:\s+(.*))?$/is.exec(text.trimEnd());
  return match ? { name: (match[1] ?? "").toLowerCase(), argument: match[2] ?? "" } : undefined;
}

export function findCommand(commands: SlashCommand[], name: string): SlashCommand {
  const command = commands.find((candidate) => candidate.name === name);
  if (command === undefined) {
    const nearest = nearestWord(
      name,
      commands.map((candidate) => candidate.name),
    );
    throw new UsageError(`Unknown command /${name}. ${nearest ? `Did you mean /${nearest}?` : "See /help."}`);
  }
  return command;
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
    .map(({ name, usage, summary }) => ({ form: `/${name} ${usage ?? ""}`, summary }));
  const width = Math.max(...rows.map(({ form }) => form.length));
  return rows.map(({ form, summary }) => `${form.padEnd(width)}  ${summary}`).join("\n");
}
