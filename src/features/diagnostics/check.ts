import { relative } from "node:path";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, formatBytes, plural } from "../../core/text.ts";
import type { ToolContext, ToolOutput } from "../../core/tool.ts";
import { isWithin } from "../../core/within.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { TextFile } from "../../platform/files/text-file.ts";
import { realPath } from "../../platform/paths.ts";
import { type Pool, checkoutOf } from "./pool.ts";
import { type Diagnostic, SEVERITY, shortLine } from "./protocol.ts";
import type { Findings, Unchecked } from "./server.ts";
import type { Source } from "./session.ts";

const MOST_BYTES = 5_000_000;
/** Half of the extra second. The rest is for what follows the wait. */
const SLACK_MS = 500;

const MOST_LISTED = 50;
const MOST_OTHER_FILES = 10;
const LONGEST_MESSAGE = 400;
const LABELS = ["error", "warning", "note"];
/** rust-analyzer's only sign that it does not check a file is a hint. */
const NOT_CHECKED_HINT = "unlinked-file";
const MORE_MAY_FOLLOW = "This server does not say when it has finished. Run the build to be sure.";

export async function checkFile(
  host: Host,
  pool: Pool,
  given: string,
  context: ToolContext,
): Promise<ToolOutput> {
  const { cwd, signal } = context;
  const path = realPath(cwd, given);
  const show = (file: string) => shortLine(relative(cwd, file));
  const read = () => readSource(path, given);
  await read();
  const own = checkoutOf(host, cwd);
  const checkout = worktreeAt(path)?.path ?? own;
  if (!isWithin(checkout, path) || !isWithin(own, checkout)) {
    throw new Failure(`${given} is outside ${own}, so no language server covers it.`);
  }
  const server = await pool.serverFor(path, checkout);
  if ("status" in server) {
    return { ok: false, text: describeUnchecked(show(path), "its language server", server) };
  }
  const { name } = server.definition;
  const deadline = AbortSignal.timeout(2 * host.settings["lsp.settleTimeoutMs"] + SLACK_MS);
  const outcome = await server.check(read, AbortSignal.any([signal, deadline]));
  if (signal.aborted) {
    throw new Failure(`the user interrupted the check of ${given}.`);
  }
  if ("status" in outcome) {
    return { ok: false, text: describeUnchecked(show(path), name, outcome) };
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

function describeUnchecked(shown: string, server: string, { status, detail }: Unchecked): string {
  return `${shown} was not checked. Status of ${server}: ${status}. ${shortLine(detail)}`;
}

/** `failingFiles` are as they should be shown. */
function describeFindings(shown: string, server: string, findings: Findings, tokens: number): string {
  const { source, diagnostics, failingFiles, warning, isConclusive } = findings;
  const problems = listProblems(diagnostics, source.text);
  const counts = LABELS.flatMap((label) => {
    const count = problems.filter((problem) => problem.label === label).length;
    return count === 0 ? [] : [plural(count, label)];
  });
  const isSure = isConclusive && warning === undefined && failingFiles.length === 0;
  const summary =
    counts.join(", ") || (isSure ? "no problems" : "nothing reported, but the check may be incomplete");
  const others = failingFiles.slice(0, MOST_OTHER_FILES).join(", ");
  const head = [
    `${shown}: ${summary} (${server})`,
    ...(isConclusive || problems.length > 0 ? [] : [MORE_MAY_FOLLOW]),
    ...(warning === undefined ? [] : [`The server warns: ${shortLine(warning)}`]),
    ...(others === ""
      ? []
      : [`Errors in ${plural(failingFiles.length, "other file")}: ${shortLine(others)}`]),
  ];
  let room = tokens - estimateTokens(`${head.join("\n")}\n[1,000,000 more not shown]`);
  const lines = problems
    .slice(0, MOST_LISTED)
    .map(({ text }) => text)
    .filter((line) => (room -= estimateTokens(`${line}\n`)) >= 0);
  const left = problems.length - lines.length;
  return [...head, ...lines, ...(left > 0 ? [`[${left} more not shown]`] : [])].join("\n");
}

/** The gravest first, each once, and without the hints that an editor shows as faded text. */
function listProblems(diagnostics: Diagnostic[], source: string) {
  const locate = locator(source);
  const problems = diagnostics
    .filter(({ severity, code }) => severity !== SEVERITY.hint || code === NOT_CHECKED_HINT)
    .map(({ range, severity, code, message }) => {
      const { line, column } = locate(range.start);
      const label =
        severity === SEVERITY.hint ? "note" : (LABELS[(severity ?? SEVERITY.error) - 1] ?? "error");
      const tag = code === undefined || code === null ? "" : ` [${shortLine(String(code), 60)}]`;
      return {
        line,
        column,
        label,
        text: `${line}:${column} ${label}: ${shortLine(message, LONGEST_MESSAGE)}${tag}`,
      };
    })
    .sort(
      (left, right) =>
        LABELS.indexOf(left.label) - LABELS.indexOf(right.label) ||
        left.line - right.line ||
        left.column - right.column,
    );
  return [...new Map(problems.map((problem) => [problem.text, problem])).values()];
}

/**
 * Turns the protocol's positions into lines as `read` numbers them, and columns in characters, both from 1.
 * The protocol counts UTF-16 units, and also ends a line at a lone carriage return.
 */
export function locator(source: string) {
  const rows = source.split("\n").flatMap((whole, index) => {
    let start = 0;
    return whole.split("\r").map(({ length }) => {
      start += length + 1;
      return { whole, line: index + 1, start: start - length - 1, length };
    });
  });
  return (position: Diagnostic["range"]["start"]) => {
    const index = Math.min(Math.max(0, Math.floor(position.line)), rows.length - 1);
    const { whole = "", line = 1, start = 0, length = 0 } = rows[index] ?? {};
    const before = whole.slice(0, start + Math.min(Math.max(0, position.character), length));
    const pairs = before.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0;
    return { line, column: before.length - pairs + 1 };
  };
}
