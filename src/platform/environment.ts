/** The environment for another run of this executable, without the variables that would turn it into Bun. */
export function reexecEnvironment(): Record<string, string | undefined> {
  return { ...process.env, BUN_OPTIONS: undefined, BUN_BE_BUN: undefined };
}
