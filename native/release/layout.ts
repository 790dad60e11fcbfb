import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { completionScript } from "../../src/app/completions.ts";
import { subcommands } from "../../src/app/subcommands.ts";
import { runCommand } from "../toolchain/command.ts";
import { ROOT } from "./notices.ts";

/** Where each shell looks under a prefix. */
export const COMPLETIONS = {
  bash: "share/bash-completion/completions/plank",
  zsh: "share/zsh/site-functions/_plank",
  fish: "share/fish/vendor_completions.d/plank.fish",
};

/** Writes an installation under `prefix`, and returns its files' paths from there. */
export function layOut(prefix: string, executable: string, notices: string): string[] {
  const files: [string, string | Buffer][] = [
    ["bin/plank", readFileSync(executable)],
    ["share/doc/plank/LICENSE", readFileSync(join(ROOT, "LICENSE"))],
    ["share/doc/plank/NOTICES.md", notices],
    ...Object.entries(COMPLETIONS).map(([shell, path]): [string, string] => [
      path,
      completionScript(shell, subcommands),
    ]),
  ];
  for (const [path, content] of files) {
    const destination = join(prefix, path);
    mkdirSync(dirname(destination), { recursive: true });
    // A running plank cannot be overwritten on Linux, and is killed if that is done on macOS.
    writeFileSync(`${destination}.partial`, content, { mode: path.startsWith("bin/") ? 0o755 : 0o644 });
    renameSync(`${destination}.partial`, destination);
  }
  return files.map(([path]) => path);
}

/** Packs an installation as `stem.tar.gz`, under one top folder of the same name. */
export async function writeArchive(stem: string, executable: string, notices: string): Promise<string> {
  const archive = `${stem}.tar.gz`;
  const ownedByRoot =
    process.platform === "darwin" ? ["--uid=0", "--gid=0", "--no-mac-metadata"] : ["--owner=0", "--group=0"];
  try {
    // Files only: an entry for a folder would change the mode of the one that it is unpacked over.
    const members = layOut(stem, executable, notices).map((path) => join(basename(stem), path));
    await runCommand([
      "tar",
      "-czf",
      archive,
      ...ownedByRoot,
      "--numeric-owner",
      "-C",
      dirname(stem),
      ...members,
    ]);
  } finally {
    rmSync(stem, { recursive: true, force: true });
  }
  return archive;
}
