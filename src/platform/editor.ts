import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Failure, describeError } from "../core/failure.ts";
import { decodeTypedText } from "./files/codec.ts";
import { textOrEmpty } from "./paths.ts";
import { trustedPath } from "./programs.ts";

/** Runs the user's editor on a file. The caller must have given up the terminal. */
export async function runEditor(path: string): Promise<void> {
  const editor = process.env.VISUAL?.trim() || process.env.EDITOR?.trim() || "vi";
  // As for git, the variable is a command line, such as "code --wait".
  const child = Bun.spawn(["/bin/sh", "-c", `${editor} "$1"`, "sh", path], {
    stdio: ["inherit", "inherit", "inherit"],
    env: { ...process.env, PATH: trustedPath() },
  });
  const status = await child.exited;
  if (status !== 0) {
    const cause = status === 127 ? "was not found; set VISUAL or EDITOR" : `ended with status ${status}`;
    throw new Failure(`The editor (${editor}) ${cause}. Nothing was saved.`);
  }
}

/** Has the user edit a text. If the editor fails after it saved a change, the error says where that is. */
export async function editText(text: string): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "plank-"));
  const path = join(folder, "prompt.md");
  writeFileSync(path, text);
  let isKept = false;
  try {
    await runEditor(path);
    return decodeTypedText(readFileSync(path));
  } catch (error) {
    isKept = ![text, ""].includes(textOrEmpty(path));
    throw isKept ? new Failure(`${describeError(error)} Your edit is kept in ${path}.`) : error;
  } finally {
    if (!isKept) {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}
