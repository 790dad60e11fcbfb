import { existsSync } from "node:fs";
import { join } from "node:path";
import { cacheRoot, cached } from "./cache.ts";
import { runCommand } from "./command.ts";

const VERSION = "0.15.2";
const CACHE_NAME = `zig-${VERSION}`;

/** The path of Zig, whose C++ compiler and linker build for macOS with no Apple SDK. */
export async function findZig(): Promise<string> {
  const chosen = process.env.ZIG;
  if (chosen) {
    if (!(await isPinned(chosen))) {
      throw new Error(`ZIG names ${chosen}, which is not Zig ${VERSION}.`);
    }
    return chosen;
  }
  const installed = Bun.which("zig");
  if (installed !== null && (await isPinned(installed))) {
    return installed;
  }
  const folder = await cached(CACHE_NAME, fetchZig);
  const fromPip = join(folder, "ziglang/zig");
  return existsSync(fromPip) ? fromPip : join(folder, "env/bin/zig");
}

async function isPinned(program: string): Promise<boolean> {
  const version = await runCommand([program, "version"]).catch(() => "");
  return version.trim() === VERSION;
}

async function fetchZig(folder: string): Promise<void> {
  const conda = ["create", "-y", "-p", join(folder, "env"), "--override-channels", "-c", "conda-forge"];
  const routes: [string, ...string[]][] = [
    [
      "python3",
      "-m",
      "pip",
      "install",
      "--only-binary=:all:",
      "--no-compile",
      "--target",
      folder,
      `ziglang==${VERSION}`,
    ],
    ["micromamba", ...conda, `zig=${VERSION}`],
    ["conda", ...conda, `zig=${VERSION}`],
  ];
  console.error(`Fetching Zig ${VERSION} into ${cacheRoot}`);
  const failures: string[] = [];
  for (const route of routes) {
    try {
      await runCommand(route);
      return;
    } catch (error) {
      failures.push(error instanceof Error ? error.message : String(error));
    }
  }
  const advice =
    "Put it on the PATH, name it in ZIG, or install pip or micromamba so that it can be fetched.";
  throw new Error([`Building for macOS needs Zig ${VERSION}. ${advice}`, ...failures].join("\n"));
}
