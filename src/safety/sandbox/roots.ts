import { mkdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import type { Boundary } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import type { Worktree } from "../../core/worktree.ts";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { realPath, realUserHome } from "../../platform/paths.ts";
import { findWorktreeDirectories, linkableFolder } from "../../platform/worktree-folders.ts";

interface ToolchainCache {
  /** Whose cache it is. The folder is made only where this program is installed. A file has none. */
  program?: string;
  path: string;
}

/** Works out once where the model may write, so that nothing it writes later can move a root. */
export function findBoundary(cwd: string, plankHome: string, writablePaths: string[]): Boundary {
  const userHome = realUserHome();
  const workspace = cwd === "/" || (cwd !== userHome && isWithin(cwd, userHome)) ? undefined : cwd;
  const caches = toolchainCaches(userHome).map(({ path }) => path);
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
  for (const { program, path } of toolchainCaches(userHome)) {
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
function toolchainCaches(home: string): ToolchainCache[] {
  const from = (name: string, fallback: string) => {
    const value = process.env[name];
    return value !== undefined && isAbsolute(value) ? value : fallback;
  };
  const mac = process.platform === "darwin";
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
