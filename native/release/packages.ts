import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import type { Target } from "../toolchain/target.ts";
import type { Address } from "./address.ts";
import { writeBottle } from "./bottle.ts";
import { type Archive, type Download, FORMULA_NAME, homebrewFormula } from "./formula.ts";
import { type Files, writeArchive } from "./layout.ts";

/** Writes into `folder` an archive of each installation, the bottle, the formula and their checksums. */
export async function writePackages(
  folder: string,
  installations: Map<Target, Files>,
  address: Address,
): Promise<Download[]> {
  const archives: Archive[] = [];
  for (const [target, files] of installations) {
    const top = `plank-${manifest.version}-${target}`;
    archives.push({ target, ...download(await writeArchive(join(folder, `${top}.tar.gz`), top, files)) });
  }
  const macos = installations.get("darwin-arm64");
  const bottle = macos && download(await writeBottle(folder, macos, homebrewFormula(archives, address)));
  const formula = join(folder, `${FORMULA_NAME}.rb`);
  writeFileSync(formula, homebrewFormula(archives, address, bottle));
  const written = [...archives, ...(bottle ? [bottle] : []), download(formula)];
  writeFileSync(
    join(folder, "SHA256SUMS"),
    written.map(({ sha256, name }) => `${sha256}  ${name}\n`).join(""),
  );
  return written;
}

function download(path: string): Download {
  return { name: basename(path), sha256: Bun.SHA256.hash(readFileSync(path), "hex") };
}
