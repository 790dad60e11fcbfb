import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { buildExecutable } from "../../build.ts";
import { describeError } from "../../src/core/failure.ts";
import { stageAssets } from "../stage.ts";
import { systemSymbols } from "../toolchain/macos-system.ts";
import { type Target, hostTarget } from "../toolchain/target.ts";
import { releaseAddress } from "./address.ts";
import { aboveLinuxFloor } from "./check-linux.ts";
import { macosProblems } from "./check-macos.ts";
import { describeEmbedded, embeddedFiles } from "./embedded.ts";
import { type Files, installation } from "./layout.ts";
import { ROOT, fullNotices } from "./notices.ts";
import { writePackages } from "./packages.ts";
import { checkSize } from "./size.ts";

const DIST = join(ROOT, "dist");

async function makeRelease(): Promise<void> {
  // A failed run must not leave an earlier release looking like its own.
  for (const stale of new Bun.Glob("{plank-*,SHA256SUMS}").scanSync({ cwd: DIST, absolute: true })) {
    rmSync(stale);
  }
  const address = releaseAddress(process.env, DIST);
  const notices = await fullNotices();
  const installations = new Map<Target, Files>();
  for (const target of new Set<Target>(["darwin-arm64", hostTarget()])) {
    installations.set(target, installation(await buildChecked(target), notices));
  }
  for (const { name } of await writePackages(DIST, installations, address)) {
    console.error(`Wrote dist/${name}`);
  }
  if (address.downloads.startsWith("file:")) {
    console.error(
      "The formula points at local files. Set REPOSITORY to where the release will be published.",
    );
  }
  if (!installations.has("linux-x64")) {
    console.error(
      "Skipped linux-x64, which is built only on Linux. The checksums and the formula leave it out.",
    );
  }
}

async function buildChecked(target: Target): Promise<string> {
  const path = join(DIST, `plank-${target}`);
  await buildExecutable(target, path);
  const executable = readFileSync(path);
  checkSize(target, executable.length);
  const embedded = embeddedFiles(executable, await stageAssets(target));
  if (target === "darwin-arm64") {
    const problems = macosProblems(executable, embedded, await systemSymbols(embedded));
    if (problems.length > 0) {
      rmSync(path);
      throw new Error(["The macOS build failed its checks:", ...problems].join("\n  "));
    }
  } else {
    for (const warning of aboveLinuxFloor(embedded)) {
      console.error(`Warning: ${warning}. Build on an older distribution to run on more of them.`);
    }
  }
  await Bun.write(`${path}.assets`, describeEmbedded(embedded));
  console.error(`Built dist/${basename(path)} (${Math.round(executable.length / 1e6)} MB)`);
  return path;
}

try {
  mkdirSync(DIST, { recursive: true });
  await makeRelease();
} catch (error) {
  console.error(describeError(error));
  process.exit(1);
}
