import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { aboveLinuxFloor } from "../../native/release/check-linux.ts";
import { COMPLETIONS, installation, writeArchive } from "../../native/release/layout.ts";
import { ROOT, bundledPackages, fullNotices, packageNotice } from "../../native/release/notices.ts";
import { checkSize } from "../../native/release/size.ts";
import { runCommand } from "../../native/toolchain/command.ts";
import { llamaLibraries } from "../../native/toolchain/llama.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { reciter, sayer } from "../models/reciter.ts";
import { executable, summarise, workspace } from "../support/plank.ts";

const notices = await fullNotices();

test("every bundled package has its licence in the notices", async () => {
  const folders = await bundledPackages();
  expect(folders).toEqual(
    expect.arrayContaining(["mri", "zod"].map((name) => join(ROOT, "node_modules", name))),
  );
  for (const folder of folders) {
    const { name, version } = await Bun.file(join(folder, "package.json")).json();
    expect(notices).toContain(`## ${name} ${version}\n`);
  }
  for (const text of ["The ggml authors", "Niels Lohmann", "yhirose", "JavaScriptCore", "Luke Edwards"]) {
    expect(notices).toContain(text);
  }
});

test("a package with no licence text stops a release", () => {
  using space = workspace({ "package.json": '{"name":"bare","version":"1.0.0"}', "license.js": "" });
  expect(() => packageNotice(space.cwd)).toThrow("bare is bundled, but comes with no licence text.");
});

test("unpacked from its archive, with no Bun or Node on the PATH, plank has a local model read a file", async () => {
  using space = workspace({ "note.txt": "The flower is a tulip.\n" });
  const archive = await writeArchive(
    join(space.root, "plank.tar.gz"),
    "plank",
    installation(executable, notices),
  );
  await runCommand(["tar", "-xzf", archive, "--strip-components=1", "-C", space.env.HOME]);
  const say = sayer("qwen3.5");
  const model = await reciter("qwen3.5", [say("", ["read", { path: "note.txt" }]), say("A tulip.")]);
  const flags = ["--ui", "json", "-m", model, "-t", "1", "-c", "32k", "-p", "Which flower is it?"];
  const plank = Bun.spawn([join(space.env.HOME, "bin/plank"), ...flags], {
    cwd: space.cwd,
    env: { ...space.env, PATH: space.cwd },
  });
  const events = Bun.JSONL.parse(await plank.stdout.text());
  expect(summarise(events).results).toMatchObject([{ ok: true, text: expect.stringContaining("tulip") }]);
  expect(events.at(-1)).toMatchObject({ type: "end", reason: "done", answer: "A tulip." });
});

test("make install honours DESTDIR and a PREFIX with a space", async () => {
  using space = workspace();
  // `-o`: other tests are running the executable that is there.
  await runCommand(["make", "-o", "dist/plank", "install", `DESTDIR=${space.cwd}`, "PREFIX=/my tools"], ROOT);
  const prefix = join(space.cwd, "my tools");
  expect(await runCommand([join(prefix, "bin/plank"), "completions", "fish"])).toBe(
    space.read(`my tools/${COMPLETIONS.fish}`),
  );
  expect(existsSync(join(prefix, "share/doc/plank/LICENSE"))).toBe(true);
});

test("the executable is within its size limit, and a larger one stops a release", () => {
  expect(() => checkSize(hostTarget(), statSync(executable).size)).not.toThrow();
  expect(() => checkSize("linux-x64", 160e6 + 1)).toThrow("is 161 MB, over its limit of 160 MB");
  expect(() => checkSize("darwin-arm64", 130e6 + 1)).toThrow("over its limit of 130 MB");
});

test("a symbol version above the Linux floor is reported", () => {
  const content = Buffer.from("\0GLIBC_2.4\0GLIBC_2.38\0GLIBCXX_3.4.30\0GLIBCXX_3.4.32\0");
  expect(aboveLinuxFloor([{ name: "shim", content }])).toEqual([
    "shim needs GLIBC_2.38, above 2.34",
    "shim needs GLIBCXX_3.4.32, above 3.4.30",
  ]);
});

test.skipIf(process.platform !== "linux")("the prebuilt libraries are within the Linux floor", async () => {
  const paths = await llamaLibraries("linux-x64");
  expect(
    aboveLinuxFloor(paths.map((path) => ({ name: basename(path), content: readFileSync(path) }))),
  ).toEqual([]);
});
