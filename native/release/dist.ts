import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildExecutable } from "../../build.ts";
import manifest from "../../package.json" with { type: "json" };
import { describeError } from "../../src/core/failure.ts";
import { stageAssets } from "../stage.ts";
import { systemSymbols } from "../toolchain/macos-system.ts";
import { type Target, hostTarget } from "../toolchain/target.ts";
import { aboveLinuxFloor } from "./check-linux.ts";
import { macosProblems } from "./check-macos.ts";
import { describeEmbedded, embeddedFiles } from "./embedded.ts";
import { type Archive, homebrewFormula } from "./formula.ts";
import { writeArchive } from "./layout.ts";
import { ROOT, fullNotices } from "./notices.ts";

const DIST = join(ROOT, "dist");

async function makeRelease(): Promise<void> {
  // A failed run must not leave an earlier release looking like its own.
  for (const stale of new Bun.Glob("{plank-*,SHA256SUMS}").scanSync({ cwd: DIST, absolute: true })) {
    rmSync(stale);
  }
  const targets = new Set<Target>(["darwin-arm64", hostTarget()]);
  const notices = await fullNotices();
  const archives: Archive[] = [];
  for (const target of targets) {
    archives.push(await release(target, notices));
  }
  await Bun.write(
    join(DIST, "SHA256SUMS"),
    archives.map(({ sha256, name }) => `${sha256}  ${name}\n`).join(""),
  );
  const address = process.env.RELEASE_URL;
  await Bun.write(join(DIST, "plank-ts.rb"), homebrewFormula(archives, address || pathToFileURL(DIST).href));
  if (!address) {
    console.error(
      "dist/plank-ts.rb points at dist/. Set RELEASE_URL to where the archives will be published.",
    );
  }
  if (!targets.has("linux-x64")) {
    console.error(
      "Skipped linux-x64, which is built only on Linux. The checksums and the formula leave it out.",
    );
  }
}

async function release(target: Target, notices: string): Promise<Archive> {
  const path = join(DIST, `plank-${target}`);
  await buildExecutable(target, path);
  const executable = readFileSync(path);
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
  const archive = await writeArchive(join(DIST, `plank-${manifest.version}-${target}`), path, notices);
  console.error(
    `Built dist/${basename(path)} (${Math.round(executable.length / 1e6)} MB) and dist/${basename(archive)}`,
  );
  return { target, name: basename(archive), sha256: Bun.SHA256.hash(readFileSync(archive), "hex") };
}

try {
  mkdirSync(DIST, { recursive: true });
  await makeRelease();
} catch (error) {
  console.error(describeError(error));
  process.exit(1);
}
