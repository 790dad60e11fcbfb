import { findProgram } from "./programs.ts";

/** Nobody can answer an editor, a pager or a prompt, so these win over the user's own. */
const UNATTENDED = {
  EDITOR: "true",
  VISUAL: "true",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  GIT_TERMINAL_PROMPT: "0",
  TERM: "dumb",
  NO_COLOR: "1",
  // Otherwise a Python program that writes to a pipe shows nothing until it ends.
  PYTHONUNBUFFERED: "1",
};

const PROVIDER_KEYS = {
  OPENAI_API_KEY: undefined,
  ANTHROPIC_API_KEY: undefined,
  BRAVE_API_KEY: undefined,
  EMBEDDING_API_KEY: undefined,
  PLANK_PROVIDER_HEADERS: undefined,
};

export function commandEnvironment(
  cwd: string,
  signalPath: string | undefined,
): Record<string, string | undefined> {
  const gpu = { PLANK_GPU_YIELD: "1", PLANK_GPU_YIELD_FILE: signalPath };
  return { ...process.env, ...UNATTENDED, ...PROVIDER_KEYS, ...gpu, PWD: cwd };
}

/** Models write bash, whatever `$SHELL` is. */
export function findShell(): string {
  return findProgram("bash") ?? "/bin/sh";
}
