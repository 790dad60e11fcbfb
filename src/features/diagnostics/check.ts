import { relative } from "node:path";
import { Failure } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import type { ToolContext, ToolOutput } from "../../core/tool.ts";
import { isWithin } from "../../core/within.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { TextFile } from "../../platform/files/text-file.ts";
import { realPath } from "../../platform/paths.ts";
import type { Pool } from "./pool.ts";
import { describeFindings, describeSetback, oneLine } from "./report.ts";
import type { Source } from "./session.ts";

const MOST_BYTES = 5_000_000;
/** Half of the extra second. The rest is for what follows the wait. */
const SLACK_MS = 500;

export async function checkFile(
  pool: Pool,
  given: string,
  settleMs: number,
  context: ToolContext,
): Promise<ToolOutput> {
  const { cwd, signal } = context;
  const path = realPath(cwd, given);
  const show = (file: string) => oneLine(relative(cwd, file));
  const read = () => readSource(path, given);
  await read();
  const checkout = worktreeAt(path)?.path ?? pool.checkoutOf(cwd);
  if (!isWithin(checkout, path) || !isWithin(pool.checkoutOf(cwd), checkout)) {
    throw new Failure(`${given} is outside ${pool.checkoutOf(cwd)}, so no language server covers it.`);
  }
  const server = await pool.serverFor(path, checkout);
  if ("status" in server) {
    return { ok: false, text: describeSetback(show(path), "its language server", server) };
  }
  const { name } = server.parts.definition;
  const outcome = await server.check(
    read,
    AbortSignal.any([signal, AbortSignal.timeout(2 * settleMs + SLACK_MS)]),
  );
  if (signal.aborted) {
    throw new Failure(`the user interrupted the check of ${given}.`);
  }
  if ("status" in outcome) {
    return { ok: false, text: describeSetback(show(path), name, outcome) };
  }
  const failingFiles = outcome.failingFiles.map((file) => (context.mayRead(file) ? show(file) : "(hidden)"));
  return { text: describeFindings(show(path), name, { ...outcome, failingFiles }, context.resultTokens) };
}

async function readSource(path: string, given: string): Promise<Source> {
  const bytes = readEntry(path, given)?.bytes;
  if (bytes === undefined) {
    throw new Failure(`${given} does not exist. Find it with glob.`);
  }
  if (bytes.length > MOST_BYTES) {
    throw new Failure(
      `${given} is ${formatBytes(bytes.length)}, over the limit of ${formatBytes(MOST_BYTES)}.`,
    );
  }
  const file = await TextFile.decode(bytes);
  if (file === undefined) {
    throw new Failure(`${given} is a binary file, not source code.`);
  }
  return { path, text: file.text };
}
