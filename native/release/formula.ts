import manifest from "../../package.json" with { type: "json" };
import type { Target } from "../toolchain/target.ts";
import { COMPLETIONS } from "./layout.ts";

export interface Archive {
  target: Target;
  name: string;
  sha256: string;
}

const PLATFORMS: Record<Target, { block: string; needs: string[] }> = {
  "darwin-arm64": { block: "on_macos", needs: ["arch: :arm64", "macos: :sonoma"] },
  "linux-x64": { block: "on_linux", needs: ["arch: :x86_64"] },
};

/** A Homebrew formula for archives that are published in the folder at `address`. */
export function homebrewFormula(archives: Archive[], address: string): string {
  const platforms = archives.map(({ target, name, sha256 }) => {
    const { block, needs } = PLATFORMS[target];
    const url = `${address.replace(/\/+$/, "")}/${name}`;
    const lines = [
      `url ${quote(url)}`,
      `sha256 ${quote(sha256)}`,
      ...needs.map((need) => `depends_on ${need}`),
    ];
    return `  ${block} do\n${lines.map((line) => `    ${line}\n`).join("")}  end\n`;
  });
  return `class PlankTs < Formula
  desc ${quote(manifest.description.replace(/^A t/, "T"))}
  version ${quote(manifest.version)}
  license ${quote(manifest.license)}

${platforms.join("\n")}
  def install
    bin.install "bin/plank"
    bash_completion.install ${quote(COMPLETIONS.bash)}
    zsh_completion.install ${quote(COMPLETIONS.zsh)}
    fish_completion.install ${quote(COMPLETIONS.fish)}
    doc.install Dir["share/doc/plank/*"]
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/plank --version")
  end
end
`;
}

/** A Ruby string. There `#` can start an interpolation. */
function quote(text: string): string {
  return JSON.stringify(text).replaceAll("#", "\\#");
}
