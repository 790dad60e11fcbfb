import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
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

/** Contents, by their paths under a prefix. */
export type Files = Map<string, string | Buffer>;

export function installation(executable: string, notices: string): Files {
  return new Map<string, string | Buffer>([
    ["bin/plank", readFileSync(executable)],
    ["share/doc/plank/LICENSE", readFileSync(join(ROOT, "LICENSE"))],
    ["share/doc/plank/NOTICES.md", notices],
    ...Object.entries(COMPLETIONS).map(
      ([shell, path]) => [path, completionScript(shell, subcommands)] as const,
    ),
  ]);
}

export function layOut(prefix: string, files: Files): void {
  for (const [path, content] of files) {
    const destination = join(prefix, path);
    mkdirSync(dirname(destination), { recursive: true });
    // A running plank cannot be overwritten on Linux, and is killed if that is done on macOS.
    writeFileSync(`${destination}.partial`, content, { mode: path.startsWith("bin/") ? 0o755 : 0o644 });
    renameSync(`${destination}.partial`, destination);
  }
}

/** Packs `files` under the folder `top`, as the gzipped tar file `archive`. */
export async function writeArchive(archive: string, top: string, files: Files): Promise<string> {
  const scratch = mkdtempSync(`${archive}.partial-`);
  const ownedByRoot =
    process.platform === "darwin" ? ["--uid=0", "--gid=0", "--no-mac-metadata"] : ["--owner=0", "--group=0"];
  try {
    layOut(join(scratch, top), files);
    // Files only: an entry for a folder would change the mode of the one that it is unpacked over.
    const members = [...files.keys()].map((path) => join(top, path));
    await runCommand(["tar", "-czf", archive, ...ownedByRoot, "--numeric-owner", "-C", scratch, ...members]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return archive;
}
