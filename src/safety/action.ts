import type { Effect } from "../core/tool.ts";

/** An effect on a file. `path` is its real location, and `named` the absolute path before links were followed. */
export interface FileAction {
  kind: "read" | "write" | "delete" | "memory";
  path: string;
  named: string;
}

/** An effect as the policy judges it. */
export type Action = FileAction | Exclude<Effect, { path: string }>;

export function isChange({ kind }: Action): boolean {
  return kind !== "read" && kind !== "network";
}

/** The path, command line or host that an action is about. */
export function subjectOf(action: Action): string {
  switch (action.kind) {
    case "execute":
      return action.command;
    case "network":
      return action.host;
    case "unknown":
      return "";
    default:
      return action.path;
  }
}
