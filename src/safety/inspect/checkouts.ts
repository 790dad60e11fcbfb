// Git moves HEAD and the index even when it cannot write a file. With only a part of the repository
// writable, that leaves a mixed tree, so a command that would reach further must be known beforehand.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { findProjectRoot } from "../../platform/paths.ts";
import type { Word } from "../shell-line.ts";
import { type Invocation, expandPath, hasOption } from "./invocations.ts";
import { type AskGit, commitNamed } from "./repository.ts";

const NAMES_ONLY = ["--name-only", "-z", "--no-renames", "--no-relative"];

/** Options whose next word is neither a commit nor a path. */
const TAKES_VALUE =
  /^(-[a-z]*[bBcCmXs]|--(orphan|create|force-create|message|strategy|strategy-option|mainline|exec|source))$/;
/** The same letters are switches to these. */
const SWITCHES: Record<string, string[]> = {
  "git checkout": ["-m"],
  "git switch": ["-m"],
  "git rebase": ["-m"],
  "git cherry-pick": ["-s"],
  "git revert": ["-s"],
};

/** The files that a git command would change. Where that cannot be told, the whole repository. */
export function filesChangedBy(call: Invocation, git: AskGit): Promise<string[]> {
  return new Forecast(call, git).files();
}

class Forecast {
  readonly #call: Invocation;
  readonly #git: AskGit;
  readonly #everything: string[];
  /** The operands before `--`, less the values of options. */
  readonly #names: Word[];

  constructor(call: Invocation, git: AskGit) {
    this.#call = call;
    this.#git = git;
    this.#everything = [findProjectRoot(call.folder)];
    const isValue = (word: Word) => {
      const before = call.words[call.words.indexOf(word) - 1]?.text ?? "";
      return TAKES_VALUE.test(before) && !SWITCHES[call.name]?.includes(before);
    };
    this.#names = call.operands.filter((word) => !call.paths.includes(word) && !isValue(word));
  }

  async files(): Promise<string[]> {
    const call = this.#call;
    const [first = "HEAD"] = this.#names.map(({ text }) => text);
    switch (call.name) {
      case "git checkout":
      case "git switch":
        return this.#checkout(first);
      case "git reset":
        return hasOption(call, "", "hard", "merge", "keep")
          ? [...(await this.#differing(first)), ...(await this.#dirty())]
          : [];
      case "git restore":
        return hasOption(call, "S", "staged") && !hasOption(call, "W", "worktree")
          ? []
          : this.#named(this.#names);
      case "git rm":
      case "git mv":
        return hasOption(call, "n", "cached") ? [] : this.#named(this.#names);
      case "git stash":
        return this.#stash();
      case "git merge":
      case "git rebase":
      case "git cherry-pick":
      case "git revert":
        return this.#replay();
      case "git bisect":
        return /^(log|terms|view|visualize)$/.test(first) ? [] : this.#everything;
      case "git pull":
      case "git am":
      case "git sparse-checkout":
        return first === "list" ? [] : this.#everything;
      default:
        return [];
    }
  }

  async #checkout(first: string): Promise<string[]> {
    const call = this.#call;
    const isCommit = (await this.#commit(first)) !== undefined;
    if (call.name === "git checkout" && !hasOption(call, "bB")) {
      const paths = this.#names.slice(isCommit ? 1 : 0);
      if (
        call.paths.length > 0 ||
        paths.some(({ text }) => existsSync(resolve(call.folder, text)) || isCommit)
      ) {
        return this.#named(paths);
      }
      // A deleted file is still in the index. Otherwise it may be a branch that only a remote has.
      if (!isCommit && (await this.#git.text(call.folder, ["ls-files", "--", first])) !== "") {
        return this.#named(paths);
      }
    }
    if (call.name === "git switch" && hasOption(call, "", "orphan")) {
      return this.#everything;
    }
    const discarded = hasOption(call, "f", "force", "discard-changes") ? await this.#dirty() : [];
    return [...(await this.#differing(first)), ...discarded];
  }

  async #stash(): Promise<string[]> {
    const [verb = "push", entry = "0"] = this.#names.map(({ text }) => text);
    if (verb === "push" || verb === "save") {
      const paths = verb === "push" ? this.#named(this.#names.slice(1)) : [];
      return paths.length > 0 ? paths : this.#dirty(hasOption(this.#call, "ua", "include-untracked", "all"));
    }
    if (verb !== "pop" && verb !== "apply") {
      return verb === "branch" ? this.#everything : [];
    }
    const stash = await this.#commit(/^\d+$/.test(entry) ? `stash@{${entry}}` : entry);
    // With no stash yet, it is one that this line makes, and that is judged by itself.
    if (stash === undefined) {
      return [];
    }
    const untracked = await this.#commit(`${stash}^3`);
    const added = untracked === undefined ? [] : await this.#touched(["--no-walk", untracked]);
    return [...(await this.#paths(["diff", ...NAMES_ONLY, `${stash}^`, stash])), ...added];
  }

  async #replay(): Promise<string[]> {
    const call = this.#call;
    if (hasOption(call, "", "abort", "continue", "skip", "quit")) {
      const started = call.name === "git rebase" ? await this.#differing("ORIG_HEAD") : [];
      const undone = hasOption(call, "", "abort", "skip")
        ? await this.#paths(["diff", ...NAMES_ONLY, "--cached"])
        : [];
      return [...started, ...undone];
    }
    const names = this.#names.length > 0 ? this.#names.map(({ text }) => text) : ["@{upstream}"];
    const ranges = await Promise.all(names.map((name) => this.#range(name)));
    if (ranges.includes(undefined)) {
      return this.#everything;
    }
    const known = ranges.flatMap((range) => range ?? []);
    const stashed = hasOption(call, "", "autostash") ? await this.#dirty() : [];
    const commits =
      call.name === "git merge"
        ? [...known, "^HEAD"]
        : call.name === "git rebase"
          ? known.map((commit) => `HEAD...${commit}`)
          : ["--no-walk", ...known];
    return [...(await this.#touched(commits)), ...stashed];
  }

  async #range(name: string): Promise<string | undefined> {
    const ends = await Promise.all(name.split("..").map((end) => this.#commit(end || "HEAD")));
    return ends.includes(undefined) ? undefined : ends.join("..");
  }

  #commit(name: string): Promise<string | undefined> {
    return commitNamed(this.#git, this.#call.folder, name === "-" ? "@{-1}" : name);
  }

  async #differing(name: string): Promise<string[]> {
    if (name === "HEAD") {
      return [];
    }
    const commit = await this.#commit(name);
    return commit === undefined ? this.#everything : this.#paths(["diff", ...NAMES_ONLY, "HEAD", commit]);
  }

  #touched(commits: string[]): Promise<string[]> {
    return this.#paths([
      "log",
      "--format=",
      "--root",
      "--diff-merges=first-parent",
      ...NAMES_ONLY,
      ...commits,
    ]);
  }

  #dirty(withUntracked = false): Promise<string[]> {
    return this.#paths(["status", "--porcelain", "-z", "--no-renames", withUntracked ? "-unormal" : "-uno"]);
  }

  /** These paths, and those after `--`. */
  #named(words: Word[]): string[] {
    const { folder, paths } = this.#call;
    return [...words, ...paths].flatMap((word) =>
      /^:[/(]/.test(word.text) ? this.#everything : expandPath(word, folder),
    );
  }

  #paths(query: Parameters<AskGit["paths"]>[1]): Promise<string[]> {
    return this.#git.paths(this.#call.folder, query);
  }
}
