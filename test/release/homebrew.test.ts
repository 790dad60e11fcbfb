import { expect, test } from "bun:test";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { releaseAddress } from "../../native/release/address.ts";
import { homebrewFormula } from "../../native/release/formula.ts";
import { installation } from "../../native/release/layout.ts";
import { writePackages } from "../../native/release/packages.ts";
import { runCommand } from "../../native/toolchain/command.ts";
import { version } from "../../package.json";
import { workspace } from "../support/plank.ts";

const REPOSITORY = "https://example.com/owner/repo";
const DOWNLOADS = `${REPOSITORY}/releases/download/v${version}`;
const BOTTLE = `plank-ts-${version}.arm64_sonoma.bottle.tar.gz`;

/** A release of two small files that stand for the executables. */
async function release() {
  const space = workspace({ "../darwin-arm64": "for macOS", "../linux-x64": "for Linux" });
  const installations = ["darwin-arm64", "linux-x64"].map((target) => [
    target,
    installation(join(space.root, target), "notices"),
  ]);
  await writePackages(space.cwd, new Map(installations), releaseAddress({ REPOSITORY }, space.cwd));
  return { ...space, sum: (name) => Bun.SHA256.hash(readFileSync(join(space.cwd, name)), "hex") };
}

test("the checksums and the formula give each file's own hash, at the repository's address", async () => {
  using space = await release();
  const [macos, linux] = ["darwin-arm64", "linux-x64"].map((target) => `plank-${version}-${target}.tar.gz`);
  const sums = [macos, linux, BOTTLE, "plank-ts.rb"].map((name) => `${space.sum(name)}  ${name}\n`);
  expect(space.read("SHA256SUMS")).toBe(sums.join(""));
  const formula = space.read("plank-ts.rb").replaceAll(/\n */g, "; ");
  for (const part of [
    `homepage "${REPOSITORY}"`,
    `bottle do; root_url "${DOWNLOADS}"; sha256 cellar: :any_skip_relocation, arm64_sonoma: "${space.sum(BOTTLE)}"; end`,
    `on_macos do; url "${DOWNLOADS}/${macos}"; sha256 "${space.sum(macos)}"`,
    `on_linux do; url "${DOWNLOADS}/${linux}"; sha256 "${space.sum(linux)}"`,
    'conflicts_with "aovestdipaperino/tap/plank-agent", because: ',
    'conflicts_with "aovestdipaperino/tap/plank-agent-beta", because: ',
  ]) {
    expect(formula).toContain(part);
  }
});

test("the bottle holds one keg, laid out as Homebrew would install the macOS archive", async () => {
  using space = await release();
  const keg = `plank-ts/${version}/`;
  const listed = await runCommand(["tar", "-tzf", BOTTLE], space.cwd);
  expect(listed.trim().split("\n").sort()).toEqual(
    [
      ".brew/plank-ts.rb",
      "bin/plank",
      "etc/bash_completion.d/plank",
      "share/doc/plank-ts/LICENSE",
      "share/doc/plank-ts/NOTICES.md",
      "share/fish/vendor_completions.d/plank.fish",
      "share/zsh/site-functions/_plank",
    ].map((path) => keg + path),
  );
  await runCommand(["tar", "-xzpf", BOTTLE], space.cwd);
  expect(space.read(`${keg}bin/plank`)).toBe("for macOS");
  expect(statSync(join(space.cwd, keg, "bin/plank")).mode & 0o100).toBe(0o100);
  expect(space.read(`${keg}.brew/plank-ts.rb`)).toBe(
    space.read("plank-ts.rb").replace(/ {2}bottle do.+?end\n\n/s, ""),
  );
});

test("the formula keeps an address as text", () => {
  const archives = [{ target: "darwin-arm64", name: "mac.tar.gz", sha256: "aa" }];
  const formula = homebrewFormula(archives, { downloads: 'file:///a"#{b}' }, { sha256: "bb" });
  expect(formula).toContain('root_url "file:///a\\"\\#{b}"\n');
  expect(formula).toContain(' url "file:///a\\"\\#{b}/mac.tar.gz"\n');
});

test.each([
  [{}, "file:///a%20b"],
  [{ REPOSITORY: `${REPOSITORY}.git` }, DOWNLOADS],
  [{ REPOSITORY: `${REPOSITORY}/`, RELEASE_TAG: `v${version}` }, DOWNLOADS],
  [{ REPOSITORY, RELEASE_TAG: "", RELEASE_URL: "https://example.com/files/" }, "https://example.com/files"],
])("with %p the downloads are at %s", (variables, downloads) => {
  expect(releaseAddress(variables, "/a b").downloads).toBe(downloads);
});

test.each([
  [{ REPOSITORY: "owner/repo" }, "REPOSITORY must be an address of the form"],
  [{ REPOSITORY: "https://me:secret@example.com/owner/repo" }, "REPOSITORY must be an address of the form"],
  [{ REPOSITORY, RELEASE_TAG: `v${version}1` }, `the version in package.json calls for v${version}.`],
])("%p stops a release", (variables, message) => {
  expect(() => releaseAddress(variables, "/")).toThrow(message);
});
