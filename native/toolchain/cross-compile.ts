import { join } from "node:path";
import { runCommand } from "./command.ts";
import type { NativeBuild } from "./compile.ts";
import { LIBCXX, MACOS_FLOOR, systemSymbols } from "./macos-system.ts";
import { withObjects } from "./objects.ts";
import { findZig } from "./zig.ts";

const TARGET = ["-target", `aarch64-macos.${MACOS_FLOOR}.0`];
const SYSTEM_LIBCXX = ["-fno-sized-deallocation", "-include", join(import.meta.dir, "system-libcxx.h")];

/** Builds for macOS on Linux. `common` is what any compiler is given, and `linking` what any Mac linker is. */
export async function crossCompile(build: NativeBuild, common: string[], linking: string[]): Promise<void> {
  const zig = await findZig();
  await withObjects(
    build,
    [zig, "c++", ...TARGET, ...SYSTEM_LIBCXX, ...common, "-g0"],
    async (objects, scratch) => {
      const stub = join(scratch, "system-cxx.tbd");
      await Bun.write(stub, await libcxxStub());
      // `zig c++` would link in a second C++ runtime.
      await runCommand([zig, "cc", ...TARGET, "-O2", ...objects, stub, ...linking]);
    },
  );
}

/** Stands for the system's libc++ at link time, so that a symbol which it may lack is a link error. */
async function libcxxStub(): Promise<string> {
  const names = [...((await systemSymbols()).get(LIBCXX) ?? [])].sort();
  return [
    "--- !tapi-tbd",
    "tbd-version: 4",
    "targets: [ arm64-macos ]",
    `install-name: '${LIBCXX}'`,
    "exports:",
    "  - targets: [ arm64-macos ]",
    `    symbols: [ ${names.join(", ")} ]`,
    "...",
    "",
  ].join("\n");
}
