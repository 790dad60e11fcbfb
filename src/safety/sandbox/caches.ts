import { isAbsolute, join } from "node:path";

export interface ToolchainCache {
  /** Whose cache it is. The folder is made only where this program is installed. A file has none. */
  program?: string;
  path: string;
}

type Environment = Record<string, string | undefined>;

/** Folders of downloads and build results. None is on the PATH or holds a tool's settings. */
export function toolchainCaches(home: string, environment: Environment, platform: string): ToolchainCache[] {
  const from = (name: string, fallback: string) => {
    const value = environment[name];
    return value !== undefined && isAbsolute(value) ? value : fallback;
  };
  const mac = platform === "darwin";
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
