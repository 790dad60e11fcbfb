import { isAbsolute } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { realUserHome } from "../../platform/paths.ts";
import type { Backend } from "./backend.ts";
import { landlock } from "./landlock.ts";
import { seatbelt } from "./seatbelt.ts";

/** All that the sandbox learns from the machine, as values, so that one system's rules can be tried on another. */
export interface System {
  platform: NodeJS.Platform;
  variables: Record<string, string | undefined>;
  /** A real path. */
  userHome: string;
  /** What `getconf NAME` prints. */
  getconf(name: string): string | undefined;
}

const answers = new Map<string, string | undefined>();

export function thisSystem(): System {
  return { platform: process.platform, variables: process.env, userHome: realUserHome(), getconf };
}

function getconf(name: string): string | undefined {
  if (!answers.has(name)) {
    const printed = orUndefined(() => Bun.spawnSync(["/usr/bin/getconf", name]).stdout.toString().trim());
    answers.set(name, printed);
  }
  return answers.get(name);
}

export function backendFor({ platform }: Pick<System, "platform">, plankHome: string): Backend {
  return platform === "darwin" ? seatbelt : landlock(plankHome);
}

/** The folder that a variable names, if it names one in full. */
export function folderFrom({ variables }: System, name: string): string | undefined {
  const value = variables[name];
  return value !== undefined && isAbsolute(value) ? value : undefined;
}
