import { readFileSync } from "node:fs";
import { join } from "node:path";
import { llamaLibraries } from "./llama.ts";
import { readMachO } from "./mach-o.ts";
import { packageFolder } from "./packages.ts";

/** The oldest macOS that plank supports, which is that of llama.cpp's prebuilt libraries. */
export const MACOS_FLOOR = 14;

export const LIBCXX = "/usr/lib/libc++.1.dylib";
const LIBSYSTEM = "/usr/lib/libSystem.B.dylib";

/** Symbols by the path of their library. */
export type SystemSymbols = Map<string, Set<string>>;

/** What our code needs beyond the evidence below. Add only what macOS had long before the floor. */
const LONG_STANDING: Record<string, string[]> = {
  [LIBSYSTEM]: ["_getsid", "_strdup", "dyld_stub_binder"],
};

/**
 * What macOS is taken to provide, with no SDK to ask: whatever Bun, ripgrep and llama.cpp import from
 * it unconditionally. Their makers linked them against Apple's SDK, for the floor or an older macOS.
 * On a Mac the same is true of what we `built`, so that counts too.
 */
export async function systemSymbols(built: { content: Buffer }[] = []): Promise<SystemSymbols> {
  const prebuilt = [
    ...(await llamaLibraries("darwin-arm64")),
    join(await packageFolder("@oven/bun-darwin-aarch64"), "bin/bun"),
    join(await packageFolder("@vscode/ripgrep-darwin-arm64"), "bin/rg"),
  ];
  const ours = process.platform === "darwin" ? built.map(({ content }) => content) : [];
  const witnesses = [...prebuilt.map((path) => readFileSync(path)), ...ours];
  const symbols = new Map(Object.entries(LONG_STANDING).map(([library, names]) => [library, new Set(names)]));
  for (const witness of witnesses) {
    const { libraries, imports } = readMachO(witness);
    for (const path of libraries.filter((library) => /^\/(usr\/lib|System\/Library)\//.test(library))) {
      const names = imports.filter(({ library, weak }) => library === path && !weak).map(({ name }) => name);
      symbols.set(path, new Set([...(symbols.get(path) ?? []), ...names]));
    }
  }
  return symbols;
}
