import { type MachO, readMachO } from "../toolchain/mach-o.ts";
import { MACOS_FLOOR, type SystemSymbols } from "../toolchain/macos-system.ts";
import type { EmbeddedFile } from "./embedded.ts";
import { signatureProblems } from "./signature.ts";

const METAL_BACKEND = "libggml-metal.so";
/** plank reads these itself. Any other embedded file must be one that macOS can load. */
const DATA_FILE = /\.(wasm|cjs|traineddata\.gz)$/;
const SIBLING = "@rpath/";

/** Every reason, short of running it, to think that macOS would refuse the executable or a file inside it. */
export function macosProblems(executable: Buffer, embedded: EmbeddedFile[], system: SystemSymbols): string[] {
  const files = [{ bundle: "", name: "the executable", content: executable }, ...embedded].filter(
    ({ name }) => !DATA_FILE.test(name),
  );
  const problems = files.flatMap((file) => {
    const siblings = files.filter(({ bundle }) => bundle === file.bundle);
    return fileProblems(file, siblings, system).map((problem) => `${file.name} ${problem}`);
  });
  const hasMetal = embedded.some(({ bundle, name }) => bundle === "engine" && name === METAL_BACKEND);
  return hasMetal ? problems : [...problems, `${METAL_BACKEND} is not embedded`];
}

function fileProblems(
  { name, content }: EmbeddedFile,
  siblings: EmbeddedFile[],
  system: SystemSymbols,
): string[] {
  try {
    const image = readMachO(content);
    return [
      ...(image.isArm64 ? [] : ["is not arm64"]),
      ...versionProblems(image),
      ...alignmentProblems(image),
      ...signatureProblems(content, image.signature),
      ...importProblems(image, providers(image, siblings, system)),
      ...(name === METAL_BACKEND ? metalProblems(image) : []),
    ];
  } catch (error) {
    return [error instanceof Error ? error.message : String(error)];
  }
}

function versionProblems({ minimumOs }: MachO): string[] {
  if (minimumOs === undefined) {
    return ["is not built for macOS"];
  }
  return minimumOs > MACOS_FLOOR << 16 ? [`needs macOS ${minimumOs >> 16}.${(minimumOs >> 8) & 0xff}`] : [];
}

/** The loader writes pointers into this section. `toolchain/thread-variables.cpp` aligns it. */
function alignmentProblems({ sections }: MachO): string[] {
  const address = sections.get("__thread_vars")?.address ?? 0;
  return address % 8 === 0
    ? []
    : [`has __thread_vars at 0x${address.toString(16)}, which is not a multiple of 8`];
}

/** The symbols of each library that the loader would find for `image`. */
function providers(image: MachO, siblings: EmbeddedFile[], system: SystemSymbols): SystemSymbols {
  const reachable = image.searchPaths.includes("@loader_path") ? siblings : [];
  const named = reachable.filter(({ name }) => image.libraries.includes(SIBLING + name));
  return new Map([
    ...system,
    ...named.map(({ name, content }) => [SIBLING + name, readMachO(content).exports] as const),
  ]);
}

function importProblems(image: MachO, available: SystemSymbols): string[] {
  const lost = image.libraries.filter((library) => !available.has(library));
  const unresolved = image.imports.filter(({ name, library, weak }) => {
    const searched = library === undefined ? image.libraries : [library];
    return !weak && !searched.some((path) => lost.includes(path) || available.get(path)?.has(name));
  });
  return [
    ...lost.map((library) => `needs ${library}, which is neither beside it nor part of macOS`),
    ...unresolved.map(
      ({ name, library }) => `imports ${name}, which is not known to be in ${library ?? "its libraries"}`,
    ),
  ];
}

function metalProblems({ exports, sections }: MachO): string[] {
  return [
    ...(exports.has("_ggml_backend_init") ? [] : ["is not a loadable backend"]),
    ...(sections.get("__ggml_metallib")?.content.includes("kernel void kernel_mul_mm")
      ? []
      : ["holds no shaders"]),
  ];
}
