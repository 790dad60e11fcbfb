import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithin } from "../../core/within.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { realPath } from "../../platform/paths.ts";
import type { Definition } from "./definitions.ts";

const PROJECT_PROGRAMS = ["node_modules/.bin", ".venv/bin", "venv/bin"];
const FIRST_TYPESCRIPT_WITH_A_SERVER = 7;

/** Where a server is installed, as seen from a folder of the checkout, with the user's own copy last. */
export function findPrograms({ command, env }: Definition, checkout: string, folder: string): string[] {
  // A worktree lies in the main checkout, and seldom has packages of its own.
  const local = foldersUpTo(inMainCheckout(checkout), folder).flatMap((above) =>
    PROJECT_PROGRAMS.map((programs) => join(above, programs)),
  );
  const path = (env?.PATH ?? process.env.PATH ?? "").split(":").filter((entry) => isAbsolute(entry));
  const candidates = command.includes("/")
    ? [join(realPath(checkout, dirname(command)), basename(command))]
    : [...local, ...path].map((programs) => join(programs, command));
  return [...new Set(candidates)].filter((program) => Bun.which(program) !== null && !isOldTsc(program));
}

/** The outermost folder with one of the server's root files, since a workspace holds its members. */
export function findRoot({ rootFiles = [] }: Definition, checkout: string, folder: string) {
  const marker = foldersUpTo(checkout, folder)
    .toReversed()
    .flatMap((above) => rootFiles.map((name) => ({ root: above, rootFile: join(above, name) })))
    .find(({ rootFile }) => existsSync(rootFile));
  return marker ?? { root: checkout, rootFile: undefined };
}

function foldersUpTo(top: string, folder: string): string[] {
  if (!isWithin(top, folder)) {
    return [];
  }
  return folder === top ? [top] : [folder, ...foldersUpTo(top, dirname(folder))];
}

/** Its package is read, since it may not run before it is trusted. pnpm's programs are scripts, not links. */
function isOldTsc(program: string): boolean {
  const packages = [join(realPath("/", program), "../.."), join(program, "../../typescript")];
  const version = basename(program) === "tsc" ? packages.map(typescriptVersion).find(Boolean) : undefined;
  return version !== undefined && version < FIRST_TYPESCRIPT_WITH_A_SERVER;
}

function typescriptVersion(folder: string): number | undefined {
  try {
    const text = readFileSync(join(folder, "package.json"), "utf8");
    const { name, version } = JSON.parse(text) as { name?: string; version: string };
    return name === "typescript" ? Number.parseInt(version, 10) : undefined;
  } catch {
    return undefined;
  }
}
