import type { Target } from "../toolchain/target.ts";

const MOST_MEGABYTES: Record<Target, number> = { "darwin-arm64": 130, "linux-x64": 160 };

export function checkSize(target: Target, bytes: number): void {
  const most = MOST_MEGABYTES[target];
  if (bytes > most * 1e6) {
    throw new Error(
      `The ${target} executable is ${Math.ceil(bytes / 1e6)} MB, over its limit of ${most} MB.`,
    );
  }
}
