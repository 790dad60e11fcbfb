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
  {
    name: "doctor",
    summary: "Show the rules in force, and test this machine",
    run: async (commandLine) => (await import("./wiring/doctor.ts")).runDoctorCommand(commandLine),
  },
  {
    name: "acp",
    summary: "Serve an editor over the Agent Client Protocol",
    run: async (commandLine) => (await import("./wiring/acp.ts")).runAcpCommand(commandLine),
  },
];
