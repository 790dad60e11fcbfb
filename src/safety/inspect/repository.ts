import { resolve } from "node:path";
import { runGit } from "../../platform/git.ts";
import { findProjectRoot } from "../../platform/paths.ts";

type Query = Parameters<typeof runGit>[1];

/** Questions to git that only read. Where git cannot answer, the command in question would fail too. */
export interface AskGit {
  text(folder: string, query: Query): Promise<string>;
  /** For a query that ends each name with a NUL, and starts it from the top of the repository. */
  paths(folder: string, query: Query): Promise<string[]>;
}

export function gitAsker(signal: AbortSignal): AskGit {
  const text = async (folder: string, query: Query) => {
    const result = await runGit(folder, query, { signal }).catch(() => undefined);
    return result?.status === 0 ? result.stdout : "";
  };
  const paths = async (folder: string, query: Query) => {
    const top = findProjectRoot(folder);
    const names = (await text(folder, query)).split("\0").filter(Boolean);
    // A status opens with two letters and a space.
    return names.map((name) => resolve(top, query[0] === "status" ? name.slice(3) : name));
  };
  return { text, paths };
}

/** Only the hash goes on to other queries, so no word of the model's is taken for an option. */
export async function commitNamed(git: AskGit, folder: string, name: string): Promise<string | undefined> {
  const hash = await git.text(folder, [
    "rev-parse",
    "--quiet",
    "--verify",
    "--end-of-options",
    `${name}^{commit}`,
  ]);
  return /^[\da-f]+$/.exec(hash.trim())?.[0];
}
