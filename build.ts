import { mkdirSync, renameSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { stageAssets } from "./native/stage.ts";
import { pruneCache } from "./native/toolchain/cache.ts";
import { packageFolder } from "./native/toolchain/packages.ts";
import { hostTarget, type Target } from "./native/toolchain/target.ts";

const SOURCE = join(import.meta.dir, "src");

const runtimes = { "linux-x64": "@oven/bun-linux-x64", "darwin-arm64": "@oven/bun-darwin-aarch64" } as const;

/**
 * Leaves out the parts of Bun that plank cannot reach, chiefly its command line: about 70 MB.
 * Every build does, so that the tests run what is released. bun-types does not know the option.
 */
const TRIMMED = { trim: true };

/** How the source is bundled, apart from making an executable of it. */
export function bundling(): Bun.BuildConfig {
  // A Worker is an entry point of its own, found by its file name.
  const workers = [...new Bun.Glob("**/*.worker.ts").scanSync({ cwd: SOURCE, absolute: true })].sort();
  return {
    entrypoints: [join(SOURCE, "main.ts"), ...workers],
    root: SOURCE,
    target: "bun",
    format: "esm",
    splitting: true,
  };
}

/** Compiles plank, with its native bundles inside, into one executable. */
export async function buildExecutable(target: Target, outfile: string): Promise<void> {
  const started = new Date();
  // Renaming into place leaves a plank that is running from `outfile` undisturbed.
  const scratch = `${outfile}.partial`;
  mkdirSync(dirname(outfile), { recursive: true });
  await Bun.build({
    ...bundling(),
    bytecode: true,
    minify: { whitespace: true, syntax: true },
    compile: {
      target: `bun-${target}`,
      executablePath: await runtimeFor(target),
      outfile: scratch,
      assets: [await stageAssets(target)],
      // Otherwise the executable would load the .env and run the preloads of the project it is started in.
      autoloadDotenv: false,
      autoloadBunfig: false,
      ...TRIMMED,
    },
  });
  // So that make sees a file edited during the build as newer.
  utimesSync(scratch, started, started);
  renameSync(scratch, outfile);
}

async function runtimeFor(target: Target): Promise<string> {
  return target === hostTarget()
    ? process.execPath
    : join(await packageFolder(runtimes[target]), "bin", "bun");
}

if (import.meta.main) {
  await buildExecutable(hostTarget(), join(import.meta.dir, "dist", "plank"));
  pruneCache();
}
