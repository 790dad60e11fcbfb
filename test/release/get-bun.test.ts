import { expect, test } from "bun:test";
import { mkdirSync, readFileSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../native/release/notices.ts";
import { runCommand } from "../../native/toolchain/command.ts";
import { packageFolder } from "../../native/toolchain/packages.ts";
import { workspace } from "../support/plank.ts";

const NAME = process.platform === "darwin" ? "bun-darwin-aarch64" : "bun-linux-x64";
const BASICS = "make sh find uname dirname grep mkdir mktemp rm mv chmod sha256sum shasum".split(" ");

/** A zip file laid out like those of Bun's releases. */
async function zipOf(space, executable, member = `${NAME}/bun`) {
  const zip = join(space.root, "release.zip");
  const script = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z: z.write(*sys.argv[2:])";
  await runCommand(["python3", "-c", script, zip, executable, member]);
  return Bun.file(zip);
}

/** Has make fetch Bun into an empty cache, with no npm or Bun on the PATH, from a release that holds `zip`. */
async function fetchBun(space, zip, programs = ["curl", "unzip"]) {
  const bin = join(space.root, "bin");
  mkdirSync(bin);
  for (const program of [...BASICS, ...programs].filter((name) => Bun.which(name))) {
    symlinkSync(Bun.which(program), join(bin, program));
  }
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      // GitHub redirects every download.
      [`/bun-v${Bun.version}/${NAME}.zip`]: () => Response.redirect("/stored"),
      "/stored": () => new Response(zip, { status: zip ? 200 : 404 }),
    },
  });
  const folder = join(space.cwd, `bun-${Bun.version}`);
  const make = Bun.spawn([join(bin, "make"), join(folder, "bun")], {
    cwd: ROOT,
    env: { ...space.env, PATH: bin, PLANK_BUILD_CACHE: space.cwd, BUN_RELEASES: server.url.href },
    stderr: "pipe",
  });
  const [errors, status] = await Promise.all([make.stderr.text(), make.exited]);
  return { errors, status, folder, left: readdirSync(folder) };
}

test("with neither npm nor Bun, make takes the pinned Bun from its release", async () => {
  using space = workspace();
  const { folder, ...outcome } = await fetchBun(space, await zipOf(space, process.execPath));
  expect(outcome).toEqual({ errors: `Fetching Bun ${Bun.version}\n`, status: 0, left: ["bun"] });
  expect(await runCommand([join(folder, "bun"), "--version"])).toBe(`${Bun.version}\n`);
});

test.each(
  [
    ["another program", (space) => zipOf(space, "/bin/sh"), "not the pinned"],
    ["a zip file without Bun", (space) => zipOf(space, "/bin/sh", "other"), `that holds ${NAME}/bun`],
    ["a web page", () => "<html>", "is not a zip file"],
    ["a missing file", () => undefined, "Cannot download http://127.0.0.1"],
    ["no curl", () => undefined, "needs curl and unzip, or npm, or Bun", ["unzip"]],
  ].map(([name, served, message, programs]) => ({ name, served, message, programs })),
)("given $name, nothing is installed", async ({ served, message, programs }) => {
  using space = workspace();
  expect(await fetchBun(space, await served(space), programs)).toMatchObject({
    errors: expect.stringContaining(message),
    status: 2,
    left: [],
  });
});

test("the pin for macOS is the hash of the executable in Bun's own package", async () => {
  const executable = readFileSync(join(await packageFolder("@oven/bun-darwin-aarch64"), "bin/bun"));
  expect(readFileSync(join(ROOT, "native/toolchain/bun.sha256"), "utf8")).toContain(
    `${Bun.SHA256.hash(executable, "hex")}  bun-v${Bun.version}/bun-darwin-aarch64/bun\n`,
  );
});
