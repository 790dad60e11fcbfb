import { mkdirSync } from "node:fs";
import type { Agent } from "../../../src/features/eval/attempt.ts";
import { workspace } from "../../support/plank.ts";

export interface Entrant extends Agent, AsyncDisposable {
  /** Runs after the warm-up and each attempt, off the clock, so that neither reaches into the next attempt. */
  settle(): Promise<void>;
}

/** A weak model miscopies a random name, which a real project's path seldom has. */
export function plainWorkspace() {
  for (let number = 1; ; number++) {
    const folder = `/tmp/demo${number}`;
    if (mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined) {
      const space = workspace({}, folder);
      // Unlike a test's, this engine stays loaded as a user's does.
      const { PLANK_ENGINE_KEEP_ALIVE_SEC: _, ...env } = space.env;
      // Python trusts its compiled file if an edit keeps the size and falls in the same second.
      return { ...space, env: { ...env, PYTHONDONTWRITEBYTECODE: "1" } };
    }
  }
}
