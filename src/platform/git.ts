import { Failure } from "../core/failure.ts";
import type { Sandbox } from "../core/sandbox.ts";
import { findProgram, trustedPath } from "./programs.ts";

interface GitResult {
  status: number;
  stdout: string;
  stderr: string;
}

export interface GitOptions {
  signal?: AbortSignal;
  /** Pass it while a job may be running, which could change the configuration after it has been read. */
  sandbox?: Sandbox;
  input?: string;
}

/** Looking into a submodule would run git under that repository's configuration, which is not read here. */
const OWN_FILES = "--ignore-submodules=dirty";
const PLAIN_DIFFS = ["--no-ext-diff", "--no-textconv", "--submodule=short", OWN_FILES];

/** The commands whose ways of starting a program are all closed, with the flags that each needs. */
const READING = {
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

const SAFE_FLAGS = {
  ...READING,
  // Each of these two would otherwise start git in the worktree, whose configuration may differ.
  "worktree add": ["--no-checkout"],
  "worktree remove": ["--force"],
  "sparse-checkout set": ["--cone"],
  reset: ["--no-recurse-submodules"],
  branch: [],
  // The last two overrule a branch's `mergeOptions`, which could leave the merge half done.
  merge: ["--no-edit", "--no-stat", "--no-autostash", "--commit", "--no-squash"],
  fetch: ["--upload-pack=git-upload-pack", "--no-recurse-submodules", "--no-auto-gc"],
};

export type GitArguments = [keyof typeof SAFE_FLAGS, ...string[]];

/** A partial clone fetches what it lacks. For a local remote, that would run the `uploadpack` that it names. */
const REMOTE_PROTOCOLS = "git:http:https:ssh";

type Variables = Record<string, string | undefined>;

type Override = [key: string, value: string];

interface ConfigEntry {
  key: string;
  value: string;
  /** It comes from the system's or the user's configuration, which no sandboxed command can write. */
  fromUser: boolean;
}

const FIXED_OVERRIDES: Override[] = [
  // Otherwise a name outside ASCII is printed as octal escapes.
  ["core.quotePath", "false"],
  ["core.fsmonitor", ""],
  ["core.hooksPath", "/dev/null"],
  ["core.alternateRefsCommand", "true"],
  ["status.submoduleSummary", "false"],
  ["submodule.recurse", "false"],
  ["log.showSignature", "false"],
  // A merge would start housekeeping, which has programs of its own.
  ["maintenance.auto", "false"],
  ["gc.auto", "0"],
  ...["gpg", "gpg.openpgp", "gpg.x509", "gpg.ssh"].map((section): Override => [
    `${section}.program`,
    "false",
  ]),
];

/** Programs that a configuration may name, and what stands in for each. */
const NAMED_PROGRAMS: [key: RegExp, value: string][] = [
  [/^filter\..*\.(clean|smudge|process)$/s, ""],
  [/^filter\..*\.required$/s, "false"],
  [/^diff\.(external|.*\.command)$/s, "true"],
  [/^diff\..*\.textconv$/s, "cat"],
  [/^merge\..*\.driver$/s, "false"],
  [/^hook\..*\.command$/s, "true"],
  [/^core\.sshcommand$/, "ssh"],
  [/^core\.askpass$/, ""],
  // Git LFS, once the user's filter has started it, reads the repository's configuration too.
  [/^lfs\.(extension\..*\.(clean|smudge)|customtransfer\..*\.path)$/is, "false"],
  [/^lfs\.customtransfer\..*\.args$/is, ""],
];

const CREDENTIAL_HELPER = /^credential\.(.*\.)?helper$/s;

/**
 * Runs a git command that only reads, and none of the programs that a repository can configure:
 * a sandboxed command or a cloned project may have written that configuration.
 */
export function runGit(
  cwd: string,
  args: [keyof typeof READING, ...string[]],
  options: GitOptions = {},
): Promise<GitResult> {
  return runOverridden(cwd, args, withoutPrograms, { GIT_ALLOW_PROTOCOL: "" }, options);
}

/**
 * Runs a git command on the checkout whose top is `folder`. The programs in the user's own configuration,
 * such as Git LFS and credential helpers, work as usual, and those in the repository's do not run.
 */
export function runCheckoutGit(
  folder: string,
  args: GitArguments,
  options: GitOptions = {},
): Promise<GitResult> {
  const variables = {
    GIT_ALLOW_PROTOCOL: args[0] === "fetch" ? `file:${REMOTE_PROTOCOLS}` : REMOTE_PROTOCOLS,
    // The first `core.gitProxy` counts, so only the environment can overrule it.
    GIT_PROXY_COMMAND: process.env.GIT_PROXY_COMMAND ?? "",
    // Neither `core.worktree` nor a git hook that started plank may point the command at other files.
    GIT_WORK_TREE: folder,
    GIT_DIR: undefined,
    GIT_COMMON_DIR: undefined,
    GIT_INDEX_FILE: undefined,
  };
  return runOverridden(folder, args, withUserProgramsOnly, variables, options);
}

/** The filters that only the repository's own configuration defines, so that a checkout goes without them. */
export async function skippedFilters(folder: string): Promise<string[]> {
  const entries = parseConfig((await listConfig(folder, {}, {})).stdout);
  const names = (fromUser: boolean) =>
    entries
      .filter((entry) => entry.fromUser === fromUser)
      .flatMap(({ key }) => /^filter\.(.*)\.(?:smudge|process)$/s.exec(key)?.[1] ?? []);
  return [...new Set(names(false)).difference(new Set(names(true)))];
}

/** `core.hooksPath` as it is written, if the repository that holds `folder` has one. */
export async function configuredHooksPath(folder: string): Promise<string | undefined> {
  const entries = parseConfig((await listConfig(folder, {}, {})).stdout);
  return entries.findLast(({ key }) => key === "core.hookspath")?.value;
}

function listConfig(cwd: string, variables: Variables, { signal, sandbox }: GitOptions): Promise<GitResult> {
  const args = ["config", "--list", "--show-scope", "--includes", "-z"];
  return spawnGit(cwd, args, { ...variables, ...asVariables([]) }, { signal, sandbox });
}

async function runOverridden(
  cwd: string,
  [command, ...rest]: GitArguments,
  overridesFor: (entries: ConfigEntry[]) => Override[],
  variables: Variables,
  options: GitOptions,
): Promise<GitResult> {
  const listing = await listConfig(cwd, variables, options);
  if (listing.status !== 0) {
    return listing;
  }
  const named = overridesFor(parseConfig(listing.stdout));
  if (named.some(([key]) => key.includes("\uFFFD"))) {
    throw new Failure(`The git configuration in ${cwd} names a program in bytes that are not UTF-8.`);
  }
  const args = [...command.split(" "), ...SAFE_FLAGS[command], ...rest];
  return spawnGit(cwd, args, { ...variables, ...asVariables([...FIXED_OVERRIDES, ...named]) }, options);
}

async function spawnGit(
  cwd: string,
  args: string[],
  variables: Variables,
  { sandbox, signal, input }: GitOptions,
): Promise<GitResult> {
  const git = findProgram("git");
  if (git === undefined) {
    throw new Failure("git is not installed.");
  }
  const argv = [git, "--no-pager", ...args];
  const child = Bun.spawn(sandbox?.confine(argv, "", cwd) ?? argv, {
    cwd,
    env: {
      ...process.env,
      ...variables,
      // Git looks here for ssh, Git LFS and credential helpers.
      PATH: trustedPath(),
      // With this set, `git config` would list another file than the one that the command obeys.
      GIT_CONFIG: undefined,
      GIT_OPTIONAL_LOCKS: "0",
      GIT_TERMINAL_PROMPT: "0",
    },
    signal,
    stdin: input === undefined ? "ignore" : Buffer.from(input),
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
function asVariables(overrides: Override[]): Variables {
  const pairs = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(overrides.length) };
}

/** Reads what `git config --list --show-scope -z` prints. */
function parseConfig(listing: string): ConfigEntry[] {
  return [...listing.matchAll(/([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope = "", key = "", value = "true"]) => ({
      key,
      value,
      // Apple's git lists the configuration that it ships under no known scope.
      fromUser: ["system", "global", "unknown"].includes(scope),
    }),
  );
}

/** Switches off every program that is named, whoever named it. */
function withoutPrograms(entries: ConfigEntry[]): Override[] {
  return entries.flatMap(({ key }) =>
    NAMED_PROGRAMS.filter(([pattern]) => pattern.test(key)).map(([, value]): Override => [key, value]),
  );
}

/** Switches off the programs that the repository names, in favour of the user's own where there are any. */
function withUserProgramsOnly(entries: ConfigEntry[]): Override[] {
  const users = entries.filter(({ fromUser }) => fromUser);
  const others = entries.filter(({ fromUser }) => !fromUser);
  const named = withoutPrograms(others).map(([key, standIn]): Override => [
    key,
    users.findLast((entry) => entry.key === key)?.value ?? standIn,
  ]);
  // Helpers add up, and an empty one clears those before it.
  const cleared = others.filter(({ key }) => CREDENTIAL_HELPER.test(key));
  const restored = cleared.length > 0 ? users.filter(({ key }) => CREDENTIAL_HELPER.test(key)) : [];
  return [
    ...named,
    ...cleared.map(({ key }): Override => [key, ""]),
    ...restored.map(({ key, value }): Override => [key, value]),
  ];
}
