import { mkdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { UsageError } from "../../core/failure.ts";
import type { Boundary } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { type Worktree, inMainCheckout } from "../../core/worktree.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { findProjectRoot, realPath } from "../../platform/paths.ts";
import { findWorktreeDirectories, linkableFolder } from "../../platform/worktree-folders.ts";
import { visibleEntries } from "./backend.ts";
import { type System, folderFrom, thisSystem } from "./system.ts";

interface ToolchainCache {
  /** Whose cache it is. The folder is made only where this program is installed. A file has none. */
  program?: string;
  path: string;
}

/** Works out once where the model may write, so that nothing it writes later can move a root. */
export function findBoundary(
  cwd: string,
  plankHome: string,
  writablePaths: string[],
  system = thisSystem(),
): Boundary {
  const { userHome } = system;
  const workspace = cwd === "/" || (cwd !== userHome && isWithin(cwd, userHome)) ? undefined : cwd;
  const usual = usualRoots(system);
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
    scratch: writable.slice(0, usual.length),
    git: findGitDirectories(cwd),
    plankHome: realPath("/", plankHome),
    userHome,
    grants: [],
  };
}

function usualRoots(system: System): string[] {
  const caches = toolchainCaches(system).map(({ path }) => path);
  return [...tempFolders(system), ...caches].filter(
    (path) => !isWithin(realPath("/", path), system.userHome) || path === "/tmp",
  );
}

/** The real path of a folder that `--add-dir` names. */
export function addedRoot({ workspace, roots }: Boundary, folder: string): string {
  const real = realPath("/", folder);
  if (crossesWritableLink(folder, [workspace ?? [], roots].flat())) {
    throw new UsageError(
      `--add-dir ${folder} follows a link that a command could have made. If you mean ${real}, name that.`,
    );
  }
  return real;
}

/** Where a command could have left a program, in this run or in one that began elsewhere in the project. */
export function plantableFolders(cwd: string, opened: string[]): string[] {
  const system = thisSystem();
  const { userHome } = system;
  const project = [cwd, inMainCheckout(findProjectRoot(cwd))].filter((folder) => !isWithin(folder, userHome));
  const atHome = cwd === userHome ? visibleEntries(userHome) : [];
  const environment = folderFrom(system, "VIRTUAL_ENV") ?? [];
  return [project, atHome, environment, usualRoots(system), opened].flat().map((path) => realPath("/", path));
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
export function createCaches({ roots }: Boundary, system: System): void {
  for (const { program, path } of toolchainCaches(system)) {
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

function tempFolders(system: System): string[] {
  // Apple's mktemp and compilers ask the system for these two, whatever TMPDIR says.
  const names = system.platform === "darwin" ? ["DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"] : [];
  const apples = names.flatMap((name) => system.getconf(name) ?? []).filter((path) => path.startsWith("/"));
  return ["/tmp", "/var/tmp", folderFrom(system, "TMPDIR") ?? [], apples].flat();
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

/**
 * The boundary of an agent in one of plank's worktrees, where a vanished one has no workspace.
 * `sharedFolders` are the folders of the main checkout that the user lets worktrees write to.
 */
export function worktreeBoundary(base: Boundary, worktree: Worktree, sharedFolders: string[]): Boundary {
  const git = findWorktreeDirectories(worktree);
  const isLinked = (target: string) => realPath(worktree.path, relative(worktree.root, target)) === target;
  const shared = sharedFolders
    .flatMap((folder) => linkableFolder(worktree.root, folder) ?? [])
    .filter(isLinked);
  return {
    ...base,
    workspace: git && worktree.path,
    roots: [...base.roots, ...shared],
    git,
    mainCheckout: worktree.root,
  };
}

/** Folders of downloads and build results. None is on the PATH or holds a tool's settings. */
function toolchainCaches(system: System): ToolchainCache[] {
  const home = system.userHome;
  const from = (name: string, fallback: string) => folderFrom(system, name) ?? fallback;
  const mac = system.platform === "darwin";
  const xdg = from("XDG_CACHE_HOME", join(home, ".cache"));
  const cache = mac ? join(home, "Library/Caches") : xdg;
  const data = mac ? join(home, "Library") : from("XDG_DATA_HOME", join(home, ".local/share"));
  const cargo = from("CARGO_HOME", join(home, ".cargo"));
  const gradle = from("GRADLE_USER_HOME", join(home, ".gradle"));
  const goPackages = join(from("GOPATH", join(home, "go")).replace(/:.*/, ""), "pkg");
  const table: Record<string, string[]> = {
    npm: [from("npm_config_cache", from("NPM_CONFIG_CACHE", join(home, ".npm"))), join(cache, "node-gyp")],
    pnpm: [join(data, "pnpm/store"), join(cache, "pnpm")],
    yarn: [from("YARN_CACHE_FOLDER", join(cache, mac ? "Yarn" : "yarn")), join(home, ".yarn/berry")],
    bun: [join(from("BUN_INSTALL", join(home, ".bun")), "install/cache")],
    deno: [from("DENO_DIR", join(cache, "deno"))],
    pip3: [from("PIP_CACHE_DIR", join(cache, "pip"))],
    uv: [from("UV_CACHE_DIR", join(xdg, "uv"))],
    poetry: [join(cache, "pypoetry")],
    go: [
      from("GOCACHE", join(cache, "go-build")),
      from("GOMODCACHE", join(goPackages, "mod")),
      join(goPackages, "sumdb"),
    ],
    cargo: [join(cargo, "registry"), join(cargo, "git")],
    ccache: [from("CCACHE_DIR", join(cache, "ccache"))],
    zig: [join(xdg, "zig")],
    mvn: [join(home, ".m2/repository")],
    gradle: ["caches", "daemon", "native", "wrapper", ".tmp"].map((name) => join(gradle, name)),
    composer: [join(cache, "composer")],
    dotnet: [join(home, ".nuget/packages")],
    swift: [join(cache, "org.swift.swiftpm")],
    xcodebuild: mac ? [join(home, "Library/Developer/Xcode/DerivedData")] : [],
  };
  const folders = Object.entries(table).flatMap(([program, paths]) =>
    paths.map((path) => ({ program, path })),
  );
  const locks = [".package-cache", ".package-cache-mutate"].map((name) => ({ path: join(cargo, name) }));
  return [...folders, ...locks];
}
