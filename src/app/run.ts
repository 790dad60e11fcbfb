import type { CommandLine } from "../config/configured.ts";
import { EXIT, UsageError, describeError, exitStatusOf } from "../core/failure.ts";
import { nearestWord } from "../core/text.ts";
import { exitAfterOutput, reportFatal } from "../ui/outlet.ts";
import { parseCommandLine } from "./command-line.ts";
import { flags } from "./flags.ts";
import { subcommands } from "./subcommands.ts";

const START_UP = { jitThresholdScale: 10, ms: 500 };

export async function run(argv: string[], version: string): Promise<void> {
  let status: number;
  try {
    status = await route(parseCommandLine(argv), version);
  } catch (error) {
    reportFatal(describeError(error));
    status = exitStatusOf(error);
  }
  await exitAfterOutput(status);
}

async function route(commandLine: CommandLine, version: string): Promise<number> {
  const [word] = commandLine.words;
  const wantsHelp = commandLine.has("help") || word === "help";
  if (wantsHelp || commandLine.has("version")) {
    console.log(wantsHelp ? helpText() : `plank ${version}`);
    return EXIT.done;
  }
  holdBackJit();
  changeFolder(commandLine.value("chdir"));
  const subcommand = subcommands.find(({ name }) => name === word);
  if (subcommand !== undefined) {
    return subcommand.run(commandLine);
  }
  const firstPrompt = word === undefined ? undefined : promptIn(commandLine);
  const { runUi } = await import("./ui.ts");
  return runUi({ ...commandLine, words: [], firstPrompt });
}

/**
 * Start-up code runs once, and compiling it to machine code took over a quarter of start-up's CPU time.
 * A loop that is really hot, as in reading a long session, still passes the raised threshold.
 */
function holdBackJit(): void {
  Bun.unsafe.setJITPolicy(START_UP.jitThresholdScale);
  setTimeout(() => Bun.unsafe.setJITPolicy(1), START_UP.ms).unref();
}

/** Words that name no command are a prompt, unless they look like a slip in typing one. */
function promptIn(commandLine: CommandLine): string {
  const { words } = commandLine;
  const [word = "", action] = words;
  const names = subcommands
    .filter(({ actions = [] }) => action === undefined || actions.includes(action))
    .map(({ name }) => name);
  const nearest = /\s/.test(word) ? undefined : nearestWord(word, names);
  if (nearest !== undefined) {
    throw new UsageError(`Unknown command "${word}". Did you mean "plank ${nearest}"?`);
  }
  if (commandLine.has("prompt")) {
    throw new UsageError(`-p takes one prompt, and "${word}" is left over. Put the whole prompt in quotes.`);
  }
  const text = words.join(" ");
  if (text.trim() === "") {
    throw new UsageError("The prompt is empty.");
  }
  return text;
}

function changeFolder(folder: string | undefined): void {
  try {
    if (folder !== undefined) {
      process.chdir(folder);
    }
  } catch {
    throw new UsageError(`--chdir: ${folder} is not a folder that plank can enter.`);
  }
}

const COLUMN = 36;

const EXAMPLES: [command: string, summary: string][] = [
  ["plank", "Start a conversation in this folder"],
  ['plank "Fix the tests"', "Start one with a first prompt"],
  ["plank -m ./model.gguf", "Run a model that you already have"],
  ["plank --continue", "Pick up where you left off"],
  ['plank -p "Fix the failing test"', "Do one task and exit"],
  ['git diff | plank -p "Review this"', "Ask about piped input"],
  ["plank --provider openai --base-url http://localhost:8080/v1 --model NAME", "Use a server"],
];

function helpText(): string {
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
    "Usage: plank [command | prompt] [flags]",
    ["Examples:", ...EXAMPLES.map(([command, summary]) => row(command, summary))].join("\n"),
    ["Commands:", ...commands].join("\n"),
    ...groups,
  ].join("\n\n");
}

function row(form: string, summary: string): string {
  const gap = form.length < COLUMN ? "" : `\n  ${"".padEnd(COLUMN)}`;
  return `  ${form.trimEnd().padEnd(COLUMN)}${gap}${summary}`;
}
