import { existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { cached, fingerprint } from "../../../native/toolchain/cache.ts";
import { runCommand } from "../../../native/toolchain/command.ts";
import { LLAMA_VERSION } from "../../../native/toolchain/llama.ts";
import { orUndefined } from "../../../src/core/failure.ts";
import { PI_VERSION } from "../../bench/support/pi.ts";
import { executable } from "../../support/plank.ts";
import { openPi } from "./pi.ts";
import { openPlank } from "./plank.ts";

/** The commit from before the check and attempts. */
const BASELINE = "016e3ef";
/** Raise one when a change to its adapter would change what that agent does. */
const REVISIONS = { pi: 1, plank: 1 };

/** `identity` is all that the agent's results depend on, beside the conditions and the task. */
export async function findAgent(name: string) {
  if (name === "pi") {
    return { family: name, identity: [REVISIONS.pi, PI_VERSION, LLAMA_VERSION], open: openPi };
  }
  const { family, settings, checks } = parseVariant(name);
  const isBaseline = family === BASELINE;
  const program = isBaseline
    ? (given("BASELINE") ?? (await buildBaseline()))
    : (given("EXECUTABLE") ?? executable);
  const digest = await fingerprint([program]);
  const version = isBaseline && !process.env.BASELINE ? BASELINE : digest;
  return {
    family,
    identity: [REVISIONS.plank, version, settings, checks],
    open: async (conditions) => {
      if ((await fingerprint([program])) !== digest) {
        throw new Error(`${program} has changed since the run began. Name a copy of it with EXECUTABLE.`);
      }
      return openPlank(conditions, { executable: program, settings, checks });
    },
  };
}

/** Reads a name such as `plank+no-check+agent.guidance=off`. */
export function parseVariant(name: string) {
  const [family, ...changes] = name.split("+");
  if (family !== "plank" && family !== BASELINE) {
    throw new Error(`AGENTS has "${name}". It takes pi, ${BASELINE}, plank, and plank+KEY=VALUE+no-check.`);
  }
  const settings = changes
    .filter((change) => change !== "no-check")
    .sort()
    .map((change) => {
      const [, key, value] = /^(\w+\.[\w.]+)=(.+)$/.exec(change) ?? [];
      if (key === undefined) {
        throw new Error(
          `AGENTS has "${name}", in which "${change}" is neither no-check nor a setting's KEY=VALUE.`,
        );
      }
      return [key, orUndefined(() => JSON.parse(value)) ?? value];
    });
  return {
    family,
    settings: Object.fromEntries(settings),
    checks: family === "plank" && !changes.includes("no-check"),
  };
}

function given(variable: string): string | undefined {
  const path = process.env[variable];
  if (path && !existsSync(path)) {
    throw new Error(`${variable} names ${path}, which does not exist.`);
  }
  return path ? resolve(path) : undefined;
}

async function buildBaseline(): Promise<string> {
  const folder = await cached(`plank-${BASELINE}`, async (scratch) => {
    console.error(`Building commit ${BASELINE}, once. BASELINE can name its executable instead.`);
    const source = mkdtempSync(join(scratch, "source-"));
    const archive = join(source, "source.tar");
    await runCommand(["git", "archive", "--output", archive, BASELINE], join(import.meta.dir, "../../.."));
    await runCommand(["tar", "xf", archive], source);
    await runCommand(["make", "build"], source);
    renameSync(join(source, "dist/plank"), join(scratch, "plank"));
    rmSync(source, { recursive: true });
  });
  return join(folder, "plank");
}
