import { join } from "node:path";
import { describeError, orUndefined } from "../core/failure.ts";
import { type JsonObject, isJsonObject } from "../core/json.ts";
import { writeAtomically } from "../platform/paths.ts";
import { readJsonFile } from "./jsonc.ts";
import type { Configured } from "./configured.ts";

/** A project file that would run a program or redirect traffic. */
interface TrustRequest {
  path: string;
  /** The very text that the caller will act on. Reading the file again could give another. */
  content: string;
  /** What trusting it allows, a line each. */
  effects: string[];
}

/** Whether the user trusts that exact content. A person is asked once; headless, the answer is no. */
export type Trust = (request: TrustRequest) => Promise<boolean>;

/** `trustAll` is `--trust-project`, which holds for one run and records nothing. */
export function createTrust(
  { home, person, warn }: Pick<Configured, "home" | "person" | "warn">,
  trustAll: boolean,
): Trust {
  const file = join(home, "trust.json");
  return async ({ path, content, effects }) => {
    const hash = new Bun.CryptoHasher("sha256").update(content).digest("hex");
    // A damaged record trusts nothing.
    if (trustAll || orUndefined(() => readRecords(file))?.[path] === hash) {
      return true;
    }
    const question = `${path} wants to:\n${effects.map((line) => `  ${line}\n`).join("")}Trust this file?`;
    if (!(await person.confirm(question, { startAtNo: true }))) {
      return false;
    }
    try {
      const files = { ...readRecords(file), [path]: hash };
      writeAtomically(file, `${JSON.stringify({ version: 1, files }, undefined, 2)}\n`);
    } catch (error) {
      warn(`Your answer holds for this run only: ${describeError(error)}`);
    }
    return true;
  };
}

function readRecords(file: string): JsonObject {
  const { files } = readJsonFile(file);
  return isJsonObject(files) ? files : {};
}
