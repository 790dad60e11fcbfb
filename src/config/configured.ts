import type { Emit } from "../core/events.ts";
import type { ServerEntry } from "../core/mcp-server.ts";
import type { Person } from "../core/person.ts";
import type { Worktree } from "../core/worktree.ts";
import type { LoadedSettings } from "./layers.ts";
import type { Settings } from "./schema.ts";

export interface CommandLine {
  /** The subcommand and its arguments. */
  words: string[];
  /** The value of a flag, by its name without dashes. */
  value(name: string): string | undefined;
  has(name: string): boolean;
  settings: Partial<Settings>;
}

/** Where plank runs and who it talks to. */
export interface Place {
  commandLine: CommandLine;
  home: string;
  /** Both are real paths. `cwd` is where the run begins; `Host.folder` is where the main agent works now. */
  cwd: string;
  projectRoot: string;
  /** Set when a worktree is the project. `from` is the folder that plank was started in. */
  launch?: { from: string; worktree: Worktree };
  emit: Emit;
  person: Person;
  /** From an editor. */
  mcpServers?: ServerEntry[];
}

export interface Configured extends Place, Omit<LoadedSettings, "warnings"> {
  /** Base URLs that only a session's log has named. No key is sent to them. */
  keylessAddresses?: Set<string | undefined>;
  /** The provider that the base URL was given for. It outlasts a switch to a local model, as the URL does. */
  addressedTo?: Settings["provider.name"];
}

/** The origin of `engine.model` from the answer to the first start's question until the model has loaded. */
export const JUST_CHOSEN = "your answer";
