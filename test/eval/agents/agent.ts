import type { Agent } from "../../../src/features/eval/attempt.ts";
import { plainFolder } from "../../../src/features/eval/confine.ts";
import { workspace } from "../../support/plank.ts";

export interface Entrant extends Agent, AsyncDisposable {
  /** Runs after the warm-up and each attempt, off the clock, so that neither reaches into the next attempt. */
  settle(): Promise<void>;
}

export function plainWorkspace() {
  const space = workspace({}, plainFolder());
  // Unlike a test's, this engine stays loaded as a user's does.
  const { PLANK_ENGINE_KEEP_ALIVE_SEC: _, ...env } = space.env;
  // Python trusts its compiled file if an edit keeps the size and falls in the same second.
  return { ...space, env: { ...env, PYTHONDONTWRITEBYTECODE: "1" } };
}
