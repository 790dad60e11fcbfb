import { Failure } from "../core/failure.ts";
import type { Sandbox } from "../core/sandbox.ts";

export interface GitResult {
  status: number;
  stdout: string;
  stderr: string;
}

export interface GitOptions {
  signal?: AbortSignal;
  /** Pass it while a job may be running, which could change the configuration after it has been read. */
  sandbox?: Sandbox;
}

/** Looking into a submodule would run git under that repository's configuration, which is not read here. */
const OWN_FILES = "--ignore-submodules=dirty";
const PLAIN_DIFFS = ["--no-ext-diff", "--no-textconv", "--submodule=short", OWN_FILES];

/** The commands whose ways of starting a program are all closed below, with the flags that each needs. */
const SAFE_FLAGS = {
  status: [OWN_FILES],
  diff: PLAIN_DIFFS,
  log: PLAIN_DIFFS,
  show: PLAIN_DIFFS,
  "ls-files": [],
  "check-ignore": [],
  "rev-parse": [],
  "rev-list": [],
  "merge-base": [],
  "for-each-ref": [],
};

type Override = [key: string, value: string];

const FIXED_OVERRIDES: Override[] = [
  ["core.fsmonitor", ""],
  ["core.hooksPath", "/dev/null"],
  ["core.alternateRefsCommand", "true"],
  ["status.submoduleSummary", "false"],
  ["submodule.recurse", "false"],
  ["log.showSignature", "false"],
  ...["gpg", "gpg.openpgp", "gpg.x509", "gpg.ssh"].map((section): Override => [
    `${section}.program`,
    "false",
  ]),
];

/** Programs that a repository files under a name of its own choosing, and what stands in for each. */
const NAMED_PROGRAMS: [key: RegExp, value: string][] = [
  [/^filter\..*\.(clean|smudge|process)$/s, ""],
  [/^filter\..*\.required$/s, "false"],
  [/^diff\.(external|.*\.command)$/s, "true"],
  [/^diff\..*\.textconv$/s, "cat"],
  [/^merge\..*\.driver$/s, "false"],
  [/^hook\..*\.command$/s, "true"],
];

/**
 * Runs a git command that only reads, and none of the programs that a repository can configure:
 * a sandboxed command or a cloned project may have written that configuration.
 */
export async function runGit(
  cwd: string,
  [command, ...rest]: [keyof typeof SAFE_FLAGS, ...string[]],
  options: GitOptions = {},
): Promise<GitResult> {
  const listing = await spawnGit(cwd, ["config", "--list", "--name-only", "--includes", "-z"], [], options);
  if (listing.status !== 0) {
    return listing;
  }
  const named = listing.stdout.split("\0").flatMap(overridesFor);
  if (named.some(([key]) => key.includes("\uFFFD"))) {
    throw new Failure(`The git configuration in ${cwd} names a program in bytes that are not UTF-8.`);
  }
  return spawnGit(cwd, [command, ...SAFE_FLAGS[command], ...rest], [...FIXED_OVERRIDES, ...named], options);
}

function overridesFor(key: string): Override[] {
  return NAMED_PROGRAMS.filter(([pattern]) => pattern.test(key)).map(([, value]) => [key, value]);
}

async function spawnGit(
  cwd: string,
  args: string[],
  overrides: Override[],
  options: GitOptions,
): Promise<GitResult> {
  const git = Bun.which("git");
  if (git === null) {
    throw new Failure("git is not installed.");
  }
  const argv = [git, "--no-pager", ...args];
  const child = Bun.spawn(options.sandbox?.confine(argv, "") ?? argv, {
    cwd,
    env: gitEnvironment(overrides),
    signal: options.signal,
    stdin: "ignore",
    stdout: "pipe",
    stderr: "pipe",
  });
  const [stdout, stderr, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  return { status, stdout, stderr };
}

/** Overrides travel in the environment because `-c` cannot carry a name that holds `=`. */
function gitEnvironment(overrides: Override[]): Record<string, string | undefined> {
  const pairs = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return {
    ...process.env,
    ...Object.fromEntries(pairs),
    GIT_CONFIG_COUNT: String(overrides.length),
    // With this set, `git config` would list another file than the one that the command obeys.
    GIT_CONFIG: undefined,
    // A partial clone fetches what it lacks, through whatever transport it configures.
    GIT_ALLOW_PROTOCOL: "",
    GIT_OPTIONAL_LOCKS: "0",
    GIT_TERMINAL_PROMPT: "0",
  };
}
