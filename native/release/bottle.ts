import { join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { BOTTLE_TAG, FORMULA_NAME } from "./formula.ts";
import { COMPLETIONS, type Files, writeArchive } from "./layout.ts";

/** Homebrew fetches a bottle by this name, and refuses one that holds anything but the one keg. */
const NAME = `${FORMULA_NAME}-${manifest.version}.${BOTTLE_TAG}.bottle.tar.gz`;
const KEG = `${FORMULA_NAME}/${manifest.version}`;

/** Packs into `folder` the keg that `formula` would make of an installation. Homebrew writes the receipt. */
export function writeBottle(folder: string, files: Files, formula: string): Promise<string> {
  const installed = [...files].map(([path, content]) => [kegPath(path), content] as const);
  return writeArchive(
    join(folder, NAME),
    KEG,
    new Map([...installed, [`.brew/${FORMULA_NAME}.rb`, formula]]),
  );
}

function kegPath(path: string): string {
  return path === COMPLETIONS.bash
    ? "etc/bash_completion.d/plank"
    : path.replace("share/doc/plank/", `share/doc/${FORMULA_NAME}/`);
}
