import manifest from "../../package.json" with { type: "json" };
import type { Target } from "../toolchain/target.ts";
import type { Address } from "./address.ts";
import { COMPLETIONS } from "./layout.ts";

export const FORMULA_NAME = "plank-ts";

/**
 * Homebrew pours the bottle of an older macOS on a newer one, so the oldest serves them all.
 * Linux has no bottle: there Homebrew would rewrite the executable's ELF headers as it pours.
 */
export const BOTTLE_TAG = "arm64_sonoma";

export interface Download {
  name: string;
  sha256: string;
}

export interface Archive extends Download {
  target: Target;
}

const PLATFORMS: Record<Target, { block: string; needs: string[] }> = {
  "darwin-arm64": { block: "on_macos", needs: ["arch: :arm64", "macos: :sonoma"] },
  "linux-x64": { block: "on_linux", needs: ["arch: :x86_64"] },
};

/** The formulae of the Rust agent. */
const OTHER_PLANKS = { tap: "aovestdipaperino/tap", names: ["plank-agent", "plank-agent-beta"] };

/** A Homebrew formula for what is published at `address`. The copy inside the bottle names no `bottle`. */
export function homebrewFormula(archives: Archive[], address: Address, bottle?: Download): string {
  const paragraphs = [
    summary(address),
    ...(bottle ? [bottleBlock(bottle, address)] : []),
    ...archives.map((archive) => platformBlock(archive, address)),
    conflicts(),
    block("def install", [
      'bin.install "bin/plank"',
      ...Object.entries(COMPLETIONS).map(([shell, path]) => `${shell}_completion.install ${quote(path)}`),
      'doc.install Dir["share/doc/plank/*"]',
    ]),
    block("test do", ['assert_match version.to_s, shell_output("#{bin}/plank --version")']),
  ];
  const body = paragraphs.flatMap((lines) => ["", ...lines]).slice(1);
  return `${block("class PlankTs < Formula", body).join("\n")}\n`;
}

function summary({ homepage }: Address): string[] {
  return [
    `desc ${quote(manifest.description.replace(/^A t/, "T"))}`,
    ...(homepage ? [`homepage ${quote(homepage)}`] : []),
    `version ${quote(manifest.version)}`,
    `license ${quote(manifest.license)}`,
  ];
}

/** With no bottle, Homebrew takes copying the files for a build, and demands current developer tools. */
function bottleBlock({ sha256 }: Download, { downloads }: Address): string[] {
  return block("bottle do", [
    `root_url ${quote(downloads)}`,
    `sha256 cellar: :any_skip_relocation, ${BOTTLE_TAG}: ${quote(sha256)}`,
  ]);
}

function platformBlock({ target, name, sha256 }: Archive, { downloads }: Address): string[] {
  const platform = PLATFORMS[target];
  return block(`${platform.block} do`, [
    `url ${quote(`${downloads}/${name}`)}`,
    `sha256 ${quote(sha256)}`,
    ...platform.needs.map((need) => `depends_on ${need}`),
  ]);
}

function conflicts(): string[] {
  return [
    "# Only where installed: Homebrew loads each conflict, and stops at one that is tapped but not trusted.",
    ...OTHER_PLANKS.names.flatMap((name) =>
      block(`if (HOMEBREW_CELLAR/${quote(name)}).directory?`, [
        `conflicts_with ${quote(`${OTHER_PLANKS.tap}/${name}`)}, because: "both install a \`plank\` executable"`,
      ]),
    ),
  ];
}

function block(opening: string, lines: string[]): string[] {
  return [opening, ...lines.map((line) => line && `  ${line}`), "end"];
}

/** A Ruby string. There `#` can start an interpolation. */
function quote(text: string): string {
  return JSON.stringify(text).replaceAll("#", "\\#");
}
