// What plank runs outside the sandbox must not come from where a sandboxed command can write.
import { mkdirSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { orUndefined } from "../core/failure.ts";
import { isWithin } from "../core/within.ts";
import { realPath } from "./paths.ts";

/** Searched last, whatever the PATH says. */
const SYSTEM_FOLDERS = ["/usr/bin", "/bin"];

const pending: (() => string[])[] = [];
const writable: string[] = [];
let trusted: string[] | undefined;

/** Names more real paths that the model can write to. They are worked out when a program is next looked for. */
export function distrustFolders(find: () => string[]): void {
  pending.push(find);
  trusted = undefined;
}

/** The user's PATH, less the folders that the model could put a program in. */
export function trustedPath(): string {
  return trustedFolders().join(":");
}

export function findProgram(name: string): string | undefined {
  const usual = Bun.which(name);
  if (usual !== null && SYSTEM_FOLDERS.includes(dirname(usual))) {
    return usual;
  }
  return trustedFolders()
    .flatMap((folder) => Bun.which(join(folder, name)) ?? [])
    .find((program) => SYSTEM_FOLDERS.includes(dirname(program)) || !isReplaceable(program));
}

function trustedFolders(): string[] {
  if (trusted === undefined) {
    writable.push(...pending.splice(0).flatMap((find) => find()));
    const listed = (process.env.PATH ?? "").split(":");
    const sound = listed.filter((folder) => isAbsolute(folder) && !isReplaceable(folder));
    trusted = [...new Set([...sound, ...SYSTEM_FOLDERS])];
  }
  return trusted;
}

/** A link on the way can be pointed elsewhere, so each step counts. */
function isReplaceable(path: string): boolean {
  const real = orUndefined(() => realPath("/", path));
  if (real === undefined || writable.some((root) => isWithin(root, real))) {
    return true;
  }
  return real !== path && isReplaceable(dirname(path));
}

/** Programs that fetch a package into a cache and run it from there, and the variables that place that cache. */
const RUNNERS: [command: RegExp, variables: string[]][] = [
  [/\b(npx|npm (exec|x))\b/, ["npm_config_cache"]],
  [/\b(uvx|uv (tool )?run)\b/, ["UV_CACHE_DIR"]],
  [/\bpipx run\b/, ["PIP_CACHE_DIR"]],
  [/\b(bunx|bun x)\b/, ["BUN_INSTALL_CACHE_DIR", "TMPDIR"]],
  [
    /\b(pnpx|pnpm dlx)\b/,
    ["npm_config_store_dir", "npm_config_cache_dir", "pnpm_config_store_dir", "pnpm_config_cache_dir"],
  ],
  [/\byarn dlx\b/, ["YARN_GLOBAL_FOLDER", "YARN_CACHE_FOLDER", "TMPDIR"]],
  [/\bdeno (run|x)\b/, ["DENO_DIR"]],
  [/\bgo run\b/, ["GOCACHE", "GOMODCACHE"]],
];

/** A script may call these without its command line showing it. */
const COMMON_RUNNERS = "npx uvx";

/**
 * Commands can write to the usual caches, so a package runner that plank starts outside the sandbox
 * gets caches of its own, in plank's home. These are the variables for that.
 */
export function privateCaches(plankHome: string, command: string): Record<string, string> {
  const line = `${COMMON_RUNNERS} ${command}`;
  const names = RUNNERS.flatMap(([pattern, variables]) => (pattern.test(line) ? variables : []));
  const folderOf = (name: string) => join(plankHome, "runners", name.toLowerCase());
  if (names.includes("TMPDIR")) {
    mkdirSync(folderOf("TMPDIR"), { recursive: true, mode: 0o700 });
  }
  return Object.fromEntries(names.map((name) => [name, folderOf(name)]));
}

/** These need nothing from the project, unlike an interpreter, whose packages may lie in its environment. */
export function isPackageRunner(command: string): boolean {
  return ["npx", "uvx", "bunx", "pnpx"].includes(command);
}
