import type { CommandLine } from "../config/configured.ts";
import { EXIT, UsageError, describeError, exitStatusOf } from "../core/failure.ts";
import { nearestWord } from "../core/text.ts";
import { exitAfterOutput, reportFatal } from "../ui/outlet.ts";
import { parseCommandLine } from "./command-line.ts";
import { helpText } from "./help.ts";
import { subcommands } from "./subcommands.ts";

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
  changeFolder(commandLine.value("chdir"));
  if (word === undefined) {
    const { runUi } = await import("./ui.ts");
    return runUi(commandLine);
  }
  const subcommand = subcommands.find(({ name }) => name === word);
  if (subcommand === undefined) {
    const names = subcommands.map(({ name }) => name);
    const nearest = nearestWord(word, names);
    const advice = nearest ? `Did you mean "plank ${nearest}"?` : "To send a prompt, use -p.";
    throw new UsageError(`Unknown command "${word}". ${advice}`);
  }
  return subcommand.run(commandLine);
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
