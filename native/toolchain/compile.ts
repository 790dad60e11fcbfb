import { basename, dirname, join } from "node:path";
import { cached, fingerprint } from "./cache.ts";
import { runCommand } from "./command.ts";
import { crossCompile } from "./cross-compile.ts";
import { MACOS_FLOOR } from "./macos-system.ts";
import { withObjects } from "./objects.ts";
import { hostTarget, type Target } from "./target.ts";

export interface NativeBuild {
  target: Target;
  kind: "library" | "program";
  sources: string[];
  /** Flags for the compiler only: include folders, definitions, warnings. */
  flags: string[];
  /** Shared libraries that will lie beside the output at run time. */
  libraries: string[];
  output: string;
}

const TOOLCHAIN = ["compile.ts", "cross-compile.ts", "system-libcxx.h"].map((name) =>
  join(import.meta.dir, name),
);

/** The path of `name`, compiled again only when its sources, `headers`, flags or this toolchain have changed. */
export async function compileCached(
  name: string,
  build: Omit<NativeBuild, "output">,
  headers: string[] = [],
) {
  const { target, sources, flags, libraries } = build;
  const key = await fingerprint([...sources, ...headers, ...TOOLCHAIN], target, ...flags, ...libraries);
  const folder = await cached(`${name.replace(/\..*/, "")}-${key}`, (scratch) => {
    console.error(`Compiling ${name} for ${target}`);
    return compileNative({ ...build, output: join(scratch, name) });
  });
  return join(folder, name);
}

/** Compiles and links C++ sources: with this machine's compiler, or with Zig for macOS from Linux. */
export async function compileNative(build: NativeBuild): Promise<void> {
  const common = ["-std=c++17", "-O2", ...build.flags];
  const linking = build.target === "darwin-arm64" ? macosLinking(build) : linuxLinking(build);
  if (build.target === hostTarget()) {
    const floor = build.target === "darwin-arm64" ? [`-mmacosx-version-min=${MACOS_FLOOR}.0`] : [];
    const movable = build.kind === "library" ? ["-fPIC"] : [];
    const compiler: [string, ...string[]] = [process.env.CXX ?? "c++", ...floor];
    await withObjects(build, [...compiler, ...common, ...movable, "-pthread"], (objects) =>
      runCommand([...compiler, ...objects, ...linking]),
    );
  } else if (build.target === "darwin-arm64") {
    await crossCompile(build, common, linking);
  } else {
    throw new Error(`This machine cannot build for ${build.target}.`);
  }
}

function linuxLinking({ kind, libraries, output }: NativeBuild): string[] {
  // By name rather than by path: some prebuilt libraries have no soname, and the path would be recorded.
  const byName = libraries.flatMap((path) => [`-L${dirname(path)}`, `-l:${basename(path)}`]);
  const shape = kind === "library" ? ["-shared"] : [];
  return [...shape, ...byName, "-Wl,-rpath,$ORIGIN", "-Wl,--no-undefined", "-pthread", "-s", "-o", output];
}

function macosLinking({ kind, libraries, output }: NativeBuild): string[] {
  const shape = kind === "library" ? ["-shared", `-Wl,-install_name,@rpath/${basename(output)}`] : [];
  return [...shape, ...libraries, "-Wl,-rpath,@loader_path", "-o", output];
}
