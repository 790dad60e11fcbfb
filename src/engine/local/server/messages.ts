// What passes between a plank and a shared engine's server. `plank engine` also speaks to the servers of other
// releases, so the challenge, the welcome and `end` must stay as they are.
import type { LogName } from "../process.ts";
import type { FromEngine, ToEngine } from "../protocol.ts";

export interface User {
  pid: number;
  /** How long the engine stays if this is its last user. */
  keepAliveSec: number;
  /** Where the load is logged, if this user causes it. */
  log: LogName;
}

export interface EngineStatus {
  /** The server's. */
  pid: number;
  enginePid?: number;
  model?: string;
  /** Undefined until the model is loaded. */
  window?: number;
  users: number[];
  /** Commands under way, apart from reading ahead. */
  requests: number;
  /** How long it will still wait for a user, if it has none. */
  secondsLeft?: number;
  /** It takes no more commands, and will close the connection once its memory is free. */
  ending: boolean;
}

/** `now` cuts requests short, `drained` lets them finish, and `idle` does nothing to an engine that has a user. */
export type When = "now" | "drained" | "idle";

export type ToServer =
  | ToEngine
  | { operation: "prove" }
  | { operation: "join"; user: User }
  | { operation: "end"; when: When };

export type FromServer =
  | FromEngine
  | { type: "challenge"; challenge: string }
  | { type: "welcome"; status: EngineStatus }
  | { type: "ending" }
  /** The command came too late, and was not begun. */
  | { type: "refused"; id: number }
  | { type: "ended"; cause: "crash" | "backend" | "stop"; message: string };
