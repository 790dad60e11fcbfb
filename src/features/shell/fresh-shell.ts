import { resolve } from "node:path";
import { analyseCommand } from "../../safety/shell-analysis.ts";

const MOVES = /^(?:cd|pushd)(?: (.*))?$/s;
const SETS_UP = /^(?:export|source|\.|alias|unset|(?:conda|mamba) activate|nvm use) /;

/** What to tell a model that may take its shell to last from one call to the next. */
export function freshShellRemark(command: string, cwd: string): string | undefined {
  const { readings, written } = analyseCommand(command);
  const moves = readings.slice(1).some(({ text }) => {
    const match = MOVES.exec(text);
    return match !== null && resolve(cwd, match[1] ?? "~") !== cwd;
  });
  if (moves) {
    return "The change of folder does not persist: each command starts in the working folder again.";
  }
  // Before another command it has served its purpose. As the last one, it was meant for the next call.
  return SETS_UP.test(
    written?.at(-1) ??
      command
        .trim()
        .split(/[\n;]|&&/)
        .at(-1)
        ?.trim() ??
      "",
  )
    ? "What this set does not persist: each command starts in a new shell."
    : undefined;
}
