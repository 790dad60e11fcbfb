import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileCached } from "../../native/toolchain/compile.ts";
import { llamaIncludes, llamaLinkLibraries } from "../../native/toolchain/llama.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { unpackBundle } from "../../src/platform/assets.ts";

/** Puts `metal-like.cpp` where the workspace's plank looks for its GPU backend. */
export async function installMetalLike(space) {
  const target = hostTarget();
  const built = await compileCached("libmetal-like.so", {
    target,
    kind: "library",
    sources: [join(import.meta.dir, "metal-like.cpp")],
    flags: ["-fvisibility=hidden", ...(await llamaIncludes())],
    libraries: await llamaLinkLibraries(target),
  });
  const name = process.platform === "darwin" ? "libggml-metal.so" : "libggml-vulkan.so";
  const path = join(unpackBundle(space.home, "engine"), name);
  rmSync(path);
  copyFileSync(built, path);
  const fault = join(space.root, "gpu-fault");
  // The plan must not depend on what this machine has free.
  Object.assign(space.env, { GGML_TEST_GPU_FAULT: fault, PLANK_ENGINE_MEMORY_GB: "16" });
  return {
    failAfter: (graphs, cause) => writeFileSync(fault, `${graphs} ${cause}\n`),
    /** Whether a model's file has been mapped since this was last asked. */
    hasMapped() {
      const log = join(space.home, "engine.log");
      writeFileSync(log, "", { flag: "a" });
      const text = readFileSync(log, "utf8");
      rmSync(log);
      return text.includes("The GPU maps");
    },
  };
}
