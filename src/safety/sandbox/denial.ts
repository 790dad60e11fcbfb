import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { realPath } from "../../platform/paths.ts";

const DENIAL = /permission denied|operation not permitted|\bEACCES\b|\bEPERM\b/i;
/** A quoted name, a name between colons as shells print it, or any word with a slash. */
const NAMES = [
  /['"‘`]([^'"‘’`]+)['"’`]/g,
  /: ([^:'"‘`]+): (?=permission|operation)/gi,
  /(?:^|\s)([~.\w-]*\/[^\s:'"‘’`,]+)/g,
];
const LINES_EXAMINED = 20;
const LONGEST_LINE = 2000;

/** The first real path that `output` reports as refused, where the sandbox is the only obstacle. */
export function findDeniedPath(
  output: string,
  cwd: string,
  allows: (path: string) => boolean,
): string | undefined {
  if (!DENIAL.test(output)) {
    return undefined;
  }
  const lines = output.split("\n").filter((line) => line.length <= LONGEST_LINE && DENIAL.test(line));
  return (
    lines
      .slice(0, LINES_EXAMINED)
      // A line may open with the path of the program that complains.
      .map((line) => line.replace(/^\/\S*bin\/\S+:/, ":"))
      .flatMap((line) => NAMES.flatMap((pattern) => [...line.matchAll(pattern)]))
      .flatMap(([, name = ""]) => resolveQuietly(cwd, name))
      .find((path) => !allows(path) && isOtherwiseWritable(path))
  );
}

function resolveQuietly(cwd: string, name: string): string[] {
  try {
    return [realPath(cwd, name)];
  } catch {
    return [];
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

function isOtherwiseWritable(path: string): boolean {
  try {
    accessSync(nearestExisting(path), constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
