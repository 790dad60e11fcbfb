// Looks at the disk and asks git about a call, so that the policy itself need do neither.
import { findGitDirectories } from "../../platform/git-directories.ts";
import { findProjectRoot } from "../../platform/paths.ts";
import { type Action, isFileChange, placeWrite } from "../action.ts";
import type { Findings, Policy } from "../decide.ts";
import { filesChangedBy } from "./checkouts.ts";
import { findHooks } from "./hooks.ts";
import { type Invocation, invocationsOf } from "./invocations.ts";
import { partsOf } from "./looking.ts";
import { lossFrom } from "./losses.ts";
import { type AskGit, gitAsker } from "./repository.ts";

const TAKES_COMMITS = /^git ((merge|rebase|checkout|switch|cherry-pick)( |$)|reset .*--hard)/;

export async function inspect(
  policy: Policy,
  actions: Action[],
  cwd: string,
  signal: AbortSignal,
): Promise<Findings> {
  const { boundary, mode } = policy;
  const findings: Findings = { losses: [], hooks: [] };
  if (boundary.git !== undefined && actions.some(isFileChange)) {
    findings.hooks = await findHooks(cwd, boundary.git);
  }
  const git = gitAsker(signal);
  for (const action of actions) {
    if (action.kind !== "execute" || mode === "preview" || policy.planning) {
      continue;
    }
    const calls = invocationsOf(action.command, cwd);
    for (const call of mode === "yolo" ? [] : calls) {
      const what = await lossFrom(call, boundary, git);
      findings.losses.push(
        ...(what === undefined ? [] : [{ line: action.command, command: call.text, what }]),
      );
    }
    if (policy.confined && !policy.excludes(action.command)) {
      findings.partial ??= await findPartialCheckout(calls, policy, git);
    }
  }
  return findings;
}

/** The parts of a call's one shell line. One that only looks has none unless the sandbox can hold it to that. */
export function inspectLine(policy: Policy, [action]: Action[], cwd: string): Findings["parts"] {
  if (policy.mode !== "ask" || policy.planning || action?.kind !== "execute") {
    return undefined;
  }
  const { command } = action;
  const parts = partsOf(command, cwd);
  const isConfined =
    policy.confined && !policy.excludes(command) && policy.sandboxFault(command) === undefined;
  return isConfined || parts?.acting.length !== 0 ? parts : undefined;
}

async function findPartialCheckout(
  calls: Invocation[],
  { boundary }: Policy,
  git: AskGit,
): Promise<Findings["partial"]> {
  const isClosed = (path: string) => placeWrite(boundary, path) === "outside";
  let fetched = false;
  for (const call of calls.filter(({ name }) => name.startsWith("git "))) {
    const top = findProjectRoot(call.folder);
    // In any other closed repository, git cannot lock the index, and so does nothing.
    if (boundary.git === undefined || !isClosed(top) || findGitDirectories(top)?.own !== boundary.git.own) {
      continue;
    }
    // What this line fetches is not here to be looked at.
    const isUnknown = fetched && TAKES_COMMITS.test(call.text);
    const path = isUnknown ? top : (await filesChangedBy(call, git)).find(isClosed);
    if (path !== undefined) {
      return { command: call.name, top, path };
    }
    fetched ||= call.name === "git fetch" || call.text.startsWith("git remote update");
  }
  return undefined;
}
