import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { oneAtATime } from "../../core/waiting.ts";
import { isWithin } from "../../core/within.ts";
import { type Worktree, branchOf, worktreeAt } from "../../core/worktree.ts";
import type { GitOptions } from "../../platform/git.ts";
import { findProjectRoot } from "../../platform/paths.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import type { JobTable } from "../shell/job.ts";
import { locateWorktree } from "./state.ts";

/** A worktree for one subagent. */
export interface Isolation {
  cwd: string;
  /** Removes it, or says where its work is kept. */
  finish(): Promise<string | undefined>;
}

/** Makes, merges and removes worktrees, one at a time, since git locks the files that they share. */
export class WorktreeManager {
  readonly #host: Host;
  readonly #jobs: JobTable;
  readonly #inTurn = oneAtATime();
  /** The paths of those in which a subagent is at work. */
  readonly #isolated = new Set<string>();

  constructor(host: Host, jobs: JobTable) {
    this.#host = host;
    this.#jobs = jobs;
  }

  /** A new branch starts from the last commit of the checkout that holds `cwd`. */
  open(worktree: Worktree, cwd: string, signal: AbortSignal): Promise<string[]> {
    return this.#inTurn(async () => {
      const { openWorktree } = await import("./open.ts");
      const here = worktreeAt(cwd);
      const checkout = here && !findWorktreeDirectories(here) ? here.root : findProjectRoot(cwd);
      return openWorktree(worktree, { checkout }, this.#host, this.#options(signal));
    });
  }

  /** Throws, with any `advice` at the end, if work would be lost and is not to be discarded. */
  remove(worktree: Worktree, discard: boolean, advice?: string): Promise<string> {
    return this.#inTurn(async () => {
      const { reasonToKeep, removeWorktree } = await import("./remove.ts");
      await this.#requireIdle(worktree);
      const reason = discard ? undefined : await reasonToKeep(worktree, this.#options());
      if (reason !== undefined) {
        throw new Failure(advice === undefined ? reason : `${reason}\n${advice}`);
      }
      return removeWorktree(worktree);
    });
  }

  /** Merges its commits into the branch of the main checkout, or throws and changes nothing. */
  merge(worktree: Worktree): Promise<string> {
    return this.#inTurn(async () => {
      const { mergeWorktree } = await import("./merge.ts");
      // A job could change git's configuration once it has been read, and the sandbox would not let a merge write.
      const [job] = this.#jobs.running().filter(({ request }) => !request.typed);
      if (job !== undefined) {
        throw new Failure(
          `Job ${job.id} is still running, so nothing was merged. Have the model stop it, or run git merge ${branchOf(worktree)} yourself.`,
        );
      }
      return mergeWorktree(worktree);
    });
  }

  /** What its removal would destroy, a line for each kind. */
  async findLosses(worktree: Worktree): Promise<string[]> {
    return (await import("./remove.ts")).findLosses(worktree, this.#options());
  }

  async isolate(label: string, cwd: string, signal: AbortSignal): Promise<Isolation> {
    const stem = label.replaceAll(/\W+/g, "-").replace(/^-/, "").slice(0, 48);
    const worktree = locateWorktree(this.#host, cwd, `${stem || "agent"}-${crypto.randomUUID().slice(0, 8)}`);
    const remarks = await this.open(worktree, cwd, signal);
    const place = `Its work is kept in ${worktree.path}, on branch ${branchOf(worktree)}.`;
    this.#isolated.add(worktree.path);
    const finish = async () => {
      this.#isolated.delete(worktree.path);
      const kept = await this.remove(worktree, false).then(
        () => [],
        (error: unknown) => [place, describeError(error)],
      );
      return [...kept, ...remarks].join("\n") || undefined;
    };
    return { cwd: worktree.path, finish };
  }

  async #requireIdle({ name, path }: Worktree): Promise<void> {
    if (this.#isolated.has(path)) {
      throw new Failure(`a subagent still works in worktree '${name}', so it was not removed.`);
    }
    const inside = () => this.#jobs.running().filter(({ request }) => isWithin(path, request.cwd));
    await Promise.all(inside().flatMap((job) => (job.stopReason === undefined ? [] : [job.ended])));
    const [job] = inside();
    if (job !== undefined) {
      throw new Failure(
        `job ${job.id} still runs in worktree '${name}', so it was not removed. Stop it with bash_stop first.`,
      );
    }
  }

  #options(signal?: AbortSignal): GitOptions {
    return { signal, sandbox: this.#jobs.running().length > 0 ? this.#host.sandbox : undefined };
  }
}
