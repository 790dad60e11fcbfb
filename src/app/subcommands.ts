import type { CommandLine } from "./command-line.ts";

export interface Subcommand {
  name: string;
  usage?: string;
  summary: string;
  /** Returns the exit status. */
  run(commandLine: CommandLine): Promise<number>;
}

export const subcommands: Subcommand[] = [
  {
    name: "models",
    usage: "[list|pull|rm]",
    summary: "List, download or remove models",
    run: async (commandLine) => (await import("./wiring/models.ts")).runModelsCommand(commandLine),
  },
  {
    name: "sessions",
    summary: "List this project's sessions",
    run: async (commandLine) => (await import("./wiring/sessions.ts")).runSessionsCommand(commandLine),
  },
];
