import { flags } from "./flags.ts";
import { subcommands } from "./subcommands.ts";

const COLUMN = 36;

const EXAMPLES: [command: string, summary: string][] = [
  ["plank", "Start a conversation in this folder"],
  ["plank -m ./model.gguf", "Run a model that you already have"],
  ["plank --continue", "Pick up where you left off"],
  ['plank -p "Fix the failing test"', "Do one task and exit"],
  ['git diff | plank -p "Review this"', "Ask about piped input"],
  ["plank --provider openai --base-url http://localhost:8080/v1 --model NAME", "Use a server"],
];

export function helpText(): string {
  const groups = [...Map.groupBy(flags, (flag) => flag.group)].map(([name, members]) => {
    const rows = members.map(({ names, value, summary }) =>
      row(`${names.join(", ")} ${value ?? ""}`, summary),
    );
    return [`${name}:`, ...rows].join("\n");
  });
  const commands = subcommands.map(({ name, usage, summary }) =>
    row(`plank ${name} ${usage ?? ""}`, summary),
  );
  return [
    "plank is a coding agent that runs an open model on this machine.",
    "Usage: plank [command] [flags]",
    ["Examples:", ...EXAMPLES.map(([command, summary]) => row(command, summary))].join("\n"),
    ["Commands:", ...commands].join("\n"),
    ...groups,
  ].join("\n\n");
}

function row(form: string, summary: string): string {
  const gap = form.length < COLUMN ? "" : `\n  ${"".padEnd(COLUMN)}`;
  return `  ${form.trimEnd().padEnd(COLUMN)}${gap}${summary}`;
}
