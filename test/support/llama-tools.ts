import { copyFileSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { cached } from "../../native/toolchain/cache.ts";
import { runCommand } from "../../native/toolchain/command.ts";
import { compileNative } from "../../native/toolchain/compile.ts";
import {
  LLAMA_VERSION,
  llamaIncludes,
  llamaLibraries,
  llamaLinkLibraries,
  llamaSource,
} from "../../native/toolchain/llama.ts";
import { hostTarget } from "../../native/toolchain/target.ts";

/** Raise it when the way that the programs are built changes. */
const REVISION = 2;

const compiler = process.env.CXX ?? "c++";

/** The path of llama.cpp's own benchmark, built on the libraries that plank embeds. */
export function llamaBench(): Promise<string> {
  return buildProgram("llama-bench", "-O2", async (source) => sourcesIn(join(source, "tools/llama-bench")));
}

/** The path of llama.cpp's own server, without its web page. Whoever times it asks for "-O2", which takes longer to build. */
export function llamaServer(optimisation = "-O0"): Promise<string> {
  return buildProgram("llama-server", optimisation, async (source, scratch) => [
    await emptyWebPage(source, scratch),
    await oneUnit(sourcesIn(join(source, "tools/mtmd/models")), join(scratch, "vision-models.cpp")),
    ...sourcesIn(join(source, "tools/mtmd")).filter((path) => !/(-cli|-warning)\.cpp$/.test(path)),
    join(source, "vendor/hash/hash.cpp"),
    await withCLinkage(join(source, "vendor/hash/sha256/sha256.c"), join(scratch, "sha256.cpp")),
    ...sourcesIn(join(source, "tools/server")),
  ]);
}

async function buildProgram(name, optimisation, listSources): Promise<string> {
  const target = hostTarget();
  const folder = await cached(`${name}-${LLAMA_VERSION}${optimisation}-${REVISION}`, async (output) => {
    console.error(`Compiling ${name}, once`);
    const source = await llamaSource();
    const scratch = join(output, "objects");
    mkdirSync(scratch);
    const folders = ["", "tools/mtmd", "tools/server", "vendor/hash"].map((path) => join(source, path));
    const includes = [...(await llamaIncludes()), ...[...folders, scratch].map((path) => `-I${path}`)];
    // The backends are found at run time, beside the program.
    for (const library of await llamaLibraries(target)) {
      copyFileSync(library, join(output, basename(library)));
    }
    const libraries = await llamaLinkLibraries(target);
    await compileNative({
      target,
      kind: "program",
      sources: await listSources(source, scratch),
      flags: [optimisation, "-w", ...includes],
      libraries,
      output: join(output, name),
    });
    rmSync(scratch, { recursive: true });
  });
  return join(folder, name);
}

function sourcesIn(folder) {
  const names = readdirSync(folder).filter((name) => name.endsWith(".cpp"));
  return names.sort().map((name) => join(folder, name));
}

/** Small files that share their headers compile many times faster as one. */
async function oneUnit(files, path) {
  await Bun.write(path, files.map((file) => `#include ${JSON.stringify(file)}\n`).join(""));
  return path;
}

/** Everything is compiled as C++. */
async function withCLinkage(file, path) {
  await Bun.write(path, `extern "C" {\n#include ${JSON.stringify(file)}\n}\n`);
  return path;
}

async function emptyWebPage(source, scratch) {
  const generator = join(scratch, "embed");
  await runCommand(["nice", compiler, "-std=c++17", join(source, "tools/ui/embed.cpp"), "-o", generator]);
  await runCommand([generator, join(scratch, "ui.cpp"), join(scratch, "ui.h")]);
  return join(scratch, "ui.cpp");
}
