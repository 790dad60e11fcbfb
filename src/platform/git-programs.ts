export type Override = [key: string, value: string];

export interface ConfigEntry {
  key: string;
  value: string;
  /** It comes from the system's or the user's configuration, which no sandboxed command can write. */
  fromUser: boolean;
}

export const FIXED_OVERRIDES: Override[] = [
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

/** Reads what `git config --list --show-scope -z` prints. */
export function parseConfig(listing: string): ConfigEntry[] {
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
export function withoutPrograms(entries: ConfigEntry[]): Override[] {
  return entries.flatMap(({ key }) =>
    NAMED_PROGRAMS.filter(([pattern]) => pattern.test(key)).map(([, value]): Override => [key, value]),
  );
}

/** Switches off the programs that the repository names, in favour of the user's own where there are any. */
export function withUserProgramsOnly(entries: ConfigEntry[]): Override[] {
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
