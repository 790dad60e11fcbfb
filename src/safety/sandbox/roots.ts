import { mkdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import type { Boundary } from "../../core/boundary.ts";
import { isWithin } from "../../core/within.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { realPath, realUserHome } from "../../platform/paths.ts";
import { toolchainCaches } from "./caches.ts";

/** Works out once where the model may write, so that nothing it writes later can move a root. */
export function findBoundary(cwd: string, plankHome: string, writablePaths: string[]): Boundary {
  const userHome = realUserHome();
  const workspace = cwd === "/" || (cwd !== userHome && isWithin(cwd, userHome)) ? undefined : cwd;
  const caches = toolchainCaches(userHome, process.env, process.platform).map(({ path }) => path);
  const usual = [...tempFolders(), ...caches].filter(
    (path) => !isWithin(realPath("/", path), userHome) || path === "/tmp",
  );
  const candidates = [...usual, ...writablePaths];
  const writable = candidates.map((path) => realPath("/", path));
  if (workspace !== undefined && workspace !== userHome) {
    writable.push(workspace);
  }
  const roots = candidates
    .filter((path) => !crossesWritableLink(path, writable))
    .map((path) => realPath("/", path));
  return {
    workspace,
    roots: [...new Set(roots)],
    git: findGitDirectories(cwd),
    plankHome: realPath("/", plankHome),
    userHome,
    grants: [],
  };
}

/** What commands may write, less the project. It is closed as a main checkout is, so also under a temp folder. */
export function readerBoundary(boundary: Boundary, project: string, scratch: string): Boundary {
  const holdsCaches = isWithin(project, boundary.userHome);
  const roots = boundary.roots.filter((root) => holdsCaches || !isWithin(project, root));
  const closed = project === "/" ? undefined : project;
  return {
    ...boundary,
    workspace: undefined,
    git: undefined,
    mainCheckout: closed,
    roots,
    grants: [scratch],
  };
}

/** A rule needs its folder to exist, and a confined tool could not make the folder itself. */
export function createCaches({ userHome, roots }: Boundary): void {
  for (const { program, path } of toolchainCaches(userHome, process.env, process.platform)) {
    const real = realPath("/", path);
    const isRoot = roots.includes(real);
    const coveredAnyway = roots.some((root) => root !== real && isWithin(root, real));
    try {
      if (program !== undefined && isRoot && !coveredAnyway && Bun.which(program) !== null) {
        mkdirSync(real, { recursive: true });
      }
    } catch {
      // The tool could not have made it either.
    }
  }
}

function tempFolders(): string[] {
  const { TMPDIR } = process.env;
  const own = TMPDIR !== undefined && isAbsolute(TMPDIR) ? [TMPDIR] : [];
  // Beside a Mac user's temp folder, `T`, lies the cache folder that Apple's compilers use.
  const cache = own.filter((path) => /^(\/private)?\/var\/folders\/.*\/T\/?$/.test(path));
  return ["/tmp", "/var/tmp", ...own, ...cache.map((path) => join(dirname(path), "C"))];
}

/** An earlier command could have planted such a link, to point a root anywhere. */
function crossesWritableLink(path: string, writable: string[]): boolean {
  for (let step = path; step !== dirname(step); step = dirname(step)) {
    const parent = realPath("/", dirname(step));
    if (
      writable.some((root) => isWithin(root, parent)) &&
      realPath("/", step) !== join(parent, basename(step))
    ) {
      return true;
    }
  }
  return false;
}
