import { Failure } from "../../core/failure.ts";
import { headWithin } from "../../core/text.ts";
import { type GitArguments, type GitOptions, type GitResult, runCheckoutGit } from "../../platform/git.ts";

const MOST_COMPLAINT_TOKENS = 200;

/** What the command prints. If it fails, git's own words are the error. */
export async function git(folder: string, args: GitArguments, options: GitOptions = {}): Promise<string> {
  const result = await runCheckoutGit(folder, args, options);
  if (result.status !== 0) {
    throw failureOf(args[0], result, options);
  }
  return result.stdout;
}

/** The commit that a ref names, if there is one. */
export async function commitOf(folder: string, ref: string): Promise<string | undefined> {
  return (await answer(folder, ["rev-parse", "--verify", "--quiet", `${ref}^{commit}`])).trim() || undefined;
}

/** Those of the paths that git ignores. A tracked file never counts. */
export async function ignoredAmong(folder: string, paths: string[]): Promise<string[]> {
  // The opening keeps a name that starts with a colon from being read as a pattern.
  const input = paths.map((path) => `./${path}\0`).join("");
  const ignored = input === "" ? "" : await answer(folder, ["check-ignore", "--stdin", "-z"], { input });
  return records(ignored).map((path) => path.replace(/^\.\//, ""));
}

export function records(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** For a command whose status 1 means "none". */
async function answer(folder: string, args: GitArguments, options: GitOptions = {}): Promise<string> {
  const result = await runCheckoutGit(folder, args, options);
  if (result.status > 1) {
    throw failureOf(args[0], result, options);
  }
  return result.stdout;
}

function failureOf(command: string, { status, stderr }: GitResult, { signal }: GitOptions): Failure {
  const complaint = headWithin(stderr.replaceAll(/\p{Cc}+/gu, " ").trim(), MOST_COMPLAINT_TOKENS);
  const outcome = signal?.aborted ? "was interrupted" : `failed: ${complaint || `status ${status}`}`;
  return new Failure(`git ${command} ${outcome}`);
}
