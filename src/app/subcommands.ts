import type { CommandLine } from "../config/configured.ts";
import { EXIT } from "../core/failure.ts";

interface Subcommand {
  name: string;
  usage?: string;
  summary: string;
  /** The words that a shell offers after the name. */
  actions?: string[];
  /** Returns the exit status. */
  run(commandLine: CommandLine): Promise<number>;
}

export const subcommands: Subcommand[] = [
  {
    name: "models",
    usage: "[list|pull|rm]",
    actions: ["list", "pull", "rm"],
    summary: "List, download or remove models",
    run: async (commandLine) => (await import("../features/models/locate.ts")).runModelsCommand(commandLine),
  },
  {
    name: "engine",
    usage: "[status|stop]",
    actions: ["status", "stop"],
    summary: "Show or unload the models that are loaded",
    run: async (commandLine) =>
      (await import("../features/models/engine-command.ts")).runEngineCommand(commandLine),
  },
  {
    name: "sessions",
    summary: "List this project's sessions",
    run: async (commandLine) =>
      (await import("../features/sessions/listing.ts")).runSessionsCommand(commandLine),
  },
  {
    name: "index",
    usage: "[build|status|query TEXT]",
    actions: ["build", "status", "query"],
    summary: "Build, inspect or search the project index",
    run: async (commandLine) => (await import("./standalone.ts")).runIndexCommand(commandLine),
  },
  {
    name: "doctor",
    summary: "Show the rules in force, and test this machine",
    run: async (commandLine) => (await import("./standalone.ts")).runDoctorCommand(commandLine),
  },
  {
    name: "eval",
    usage: "[COUNT] [FILE]",
    summary: "Try the model on small tasks, or on a HumanEvalPack file",
    run: async (commandLine) => (await import("./standalone.ts")).runEvalCommand(commandLine),
  },
  {
    name: "acp",
    summary: "Serve an editor over the Agent Client Protocol",
    run: async (commandLine) => (await import("./acp.ts")).runAcpCommand(commandLine),
  },
  {
    name: "completions",
    usage: "bash|zsh|fish",
    actions: ["bash", "zsh", "fish"],
    summary: "Print the completion script for a shell",
    run: async ({ words }) => {
      const { completionScript } = await import("./completions.ts");
      process.stdout.write(completionScript(words.slice(1).join(" "), subcommands));
      return EXIT.done;
    },
  },
];
