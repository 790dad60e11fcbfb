import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundling } from "../../build.ts";
import { llamaSource } from "../toolchain/llama.ts";
import { packageFolder } from "../toolchain/packages.ts";
import { hostTarget } from "../toolchain/target.ts";

export const ROOT = join(import.meta.dir, "../..");

const LICENCES = join(import.meta.dir, "licences");
const UNDER_APACHE = "Tesseract, its English OCR data, and libraries inside Bun, ripgrep and PDFium";
/** Embedded as files, so the bundler does not list them. */
const PARSER_PACKAGES = ["web-tree-sitter", "@vscode/tree-sitter-wasm", "tree-sitter-c"];
const LICENCE_FILE = /(^|\/)(licen[cs]e|copying|notice)([-.][\w.-]*)?$/i;
const CODE_FILE = /\.([cm]?[jt]s|map|json|cmake)$/;

/** NOTICES.md, followed by the licence texts of what it lists. */
export async function fullNotices(): Promise<string> {
  const llama = await llamaSource();
  const sections = [
    readFileSync(join(ROOT, "NOTICES.md"), "utf8"),
    section("Bun", join(ROOT, "node_modules/bun-types/docs/project"), ["license.mdx"]),
    section("The LGPL, for libraries inside Bun", LICENCES, ["LGPL-2", "LGPL-2.1"]),
    section(`The Apache licence, for ${UNDER_APACHE}`, LICENCES, ["Apache-2.0"]),
    section("llama.cpp", llama, ["LICENSE", ...licenceFiles(llama, "{licenses,vendor}/**")]),
    packageNotice(await packageFolder("node-llama-cpp")),
    packageNotice(await packageFolder(`@vscode/ripgrep-${hostTarget()}`)),
    ...PARSER_PACKAGES.map((name) => packageNotice(join(ROOT, "node_modules", name))),
    ...(await bundledPackages()).map(packageNotice),
  ];
  return sections.join("\n");
}

/** The folder of each npm package that the bundler takes code from. */
export async function bundledPackages(): Promise<string[]> {
  const { metafile } = await Bun.build({ ...bundling(), metafile: true });
  const inputs = Object.keys(metafile?.inputs ?? {});
  const folders = inputs.flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(resolve(path))?.[0] ?? [],
  );
  return [...new Set(folders)].sort();
}

/** Includes the licences of code that the package itself has copied in. Throws if it has none. */
export function packageNotice(folder: string): string {
  const manifest = readFileSync(join(folder, "package.json"), "utf8");
  const { name, version } = JSON.parse(manifest) as { name: string; version: string };
  const files = licenceFiles(folder, "**").filter((path) => !path.includes("node_modules/"));
  if (files.length === 0) {
    throw new Error(`${name} is bundled, but comes with no licence text.`);
  }
  return section(`${name} ${version}`, folder, files);
}

function licenceFiles(folder: string, pattern: string): string[] {
  const paths = [...new Bun.Glob(pattern).scanSync(folder)];
  return paths.filter((path) => LICENCE_FILE.test(path) && !CODE_FILE.test(path)).sort();
}

function section(title: string, folder: string, files: string[]): string {
  const fence = "`````";
  const texts = files.map(
    (file) => `${file}:\n\n${fence}\n${readFileSync(join(folder, file), "utf8").trimEnd()}\n${fence}\n`,
  );
  return [`## ${title}\n`, ...texts].join("\n");
}
