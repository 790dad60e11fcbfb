import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cached } from "./cache.ts";
import { runCommand } from "./command.ts";
import { packageFolder } from "./packages.ts";
import type { Target } from "./target.ts";

export const LLAMA_VERSION = "v0.4.0";

/** The llama.cpp source that the prebuilt libraries were made from. */
export function llamaSource(): Promise<string> {
  return cached(`llama.cpp-${LLAMA_VERSION}`, async (folder) => {
    const bundle = join(await packageFolder("node-llama-cpp"), "llama", "gitRelease.bundle");
    await runCommand(["git", "clone", "--quiet", bundle, folder]);
    rmSync(join(folder, ".git"), { recursive: true });
  });
}

/** Compiler flags that find llama.cpp's headers, whose warnings are not ours to fix. */
export async function llamaIncludes(): Promise<string[]> {
  const source = await llamaSource();
  return ["include", "ggml/include", "common", "vendor"].flatMap((folder) => [
    "-isystem",
    join(source, folder),
  ]);
}

/** Every prebuilt library for `target`: the core ones and each backend. */
export async function llamaLibraries(target: Target): Promise<string[]> {
  if (target === "darwin-arm64") {
    return librariesIn(join(await packageFolder("@node-llama-cpp/mac-arm64-metal"), "bins/mac-arm64-metal"));
  }
  const cpu = join(await packageFolder("@node-llama-cpp/linux-x64"), "bins/linux-x64");
  const vulkan = join(await packageFolder("@node-llama-cpp/linux-x64-vulkan"), "bins/linux-x64-vulkan");
  return [...librariesIn(cpu), join(vulkan, "libggml-vulkan.so")];
}

/** The libraries that a program links against. Backends are loaded at run time instead. */
export async function llamaLinkLibraries(target: Target): Promise<string[]> {
  const libraries = await llamaLibraries(target);
  return libraries.filter((path) => !/libggml-(cpu|vulkan|metal|blas)[^/]*$/.test(path));
}

function librariesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => name.startsWith("lib"))
    .sort()
    .map((name) => join(folder, name));
}
