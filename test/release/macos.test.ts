import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildExecutable } from "../../build.ts";
import { macosProblems } from "../../native/release/check-macos.ts";
import { embeddedFiles } from "../../native/release/embedded.ts";
import { checkSize } from "../../native/release/size.ts";
import { stageAssets } from "../../native/stage.ts";
import { compileNative } from "../../native/toolchain/compile.ts";
import { COMMAND, loadCommands } from "../../native/toolchain/mach-o.ts";
import { LIBCXX, systemSymbols } from "../../native/toolchain/macos-system.ts";
import { workspace } from "../support/plank.ts";

const target = "darwin-arm64";
const executable = await build();
const staged = await stageAssets(target);
const embedded = embeddedFiles(executable, staged);
const system = await systemSymbols(embedded);
const contentOf = (name) => embedded.find((file) => file.name === name).content;

async function build() {
  using space = workspace();
  await buildExecutable(target, join(space.cwd, "plank"));
  return readFileSync(join(space.cwd, "plank"));
}

/** A small program stands in for the executable, which is slow to hash again and again. */
function problemsWith(files, symbols = system) {
  return macosProblems(contentOf("job-keeper"), files, symbols);
}

function damaged(name, damage) {
  const content = Buffer.from(contentOf(name));
  damage(content);
  return embedded.map((file) => (file.name === name ? { ...file, content } : file));
}

const command = (bytes, wanted) => loadCommands(bytes).find(({ kind }) => kind === wanted).at;
const setWord = (kind, offset, value) => (bytes) => bytes.writeUInt32LE(value, command(bytes, kind) + offset);

const misspell = (text) => (bytes) => {
  for (let at = bytes.indexOf(text); at >= 0; at = bytes.indexOf(text)) {
    bytes[at + text.length - 1] ^= 1;
  }
};

/** Moves a section by one byte. Its address follows its own name and its segment's. */
const misalign = (section) => (bytes) => (bytes[bytes.indexOf(section) + 32] ^= 1);

test("the macOS executable, with our own code inside, passes every check", () => {
  expect(embedded.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["libplank.dylib", "libmtmd.dylib", "libplank-vision.dylib", "job-keeper", "rg"]),
  );
  expect(macosProblems(executable, embedded, system)).toEqual([]);
  expect(() => checkSize(target, executable.length)).not.toThrow();
});

test("a changed byte in the executable breaks its signature", () => {
  const changed = Buffer.from(executable);
  changed[changed.lastIndexOf("libplank.dylib.zst")] ^= 1;
  expect(macosProblems(changed, embedded, system)).toEqual([
    expect.stringMatching(/^the executable .* does not match page/),
  ]);
});

test.each([
  ["libplank.dylib", "is not arm64", (bytes) => bytes.writeUInt32LE(0x01000007, 4)],
  ["rg", "is not a 64-bit Mach-O file", (bytes) => bytes.write("\x7fELF")],
  ["libplank.dylib", "has no code signature", setWord(COMMAND.signature, 0, 0)],
  [
    "libplank.dylib",
    "has a code signature that does not end where the file does",
    setWord(COMMAND.signature, 12, 8),
  ],
  ["libplank.dylib", "needs macOS 14.1", setWord(COMMAND.buildVersion, 12, 0x0e0100)],
  ["libplank.dylib", "is not built for macOS", setWord(COMMAND.buildVersion, 8, 2)],
  ["libplank-vision.dylib", "imports _mtmd_encode_chunj,", misspell("_mtmd_encode_chunk")],
  ["libplank.dylib", "imports _llama_decodd,", misspell("_llama_decode")],
  ["libplank.dylib", "needs @rpath/libllama-common.dylib,", misspell("@loader_path")],
  ["job-keeper", "needs /usr/lib/libSystem.B.dylic,", misspell("libSystem.B.dylib")],
  ["libplank-vision.dylib", "has __thread_vars at 0x", misalign("__thread_vars")],
  ["libggml-metal.so", "holds no shaders", misspell("kernel void")],
  ["libggml-metal.so", "is not a loadable backend", misspell("_ggml_backend_init")],
])("a damaged %s is refused: %s", (name, problem, damage) => {
  expect(problemsWith(damaged(name, damage))).toContainEqual(expect.stringContaining(`${name} ${problem}`));
});

test("a library counts only if it is embedded, and in the same bundle", () => {
  const moved = embedded.map((file) =>
    file.name === "libllama-common.dylib" ? { ...file, bundle: "other" } : file,
  );
  expect(problemsWith(moved)).toContainEqual(
    expect.stringContaining("libplank.dylib needs @rpath/libllama-common.dylib"),
  );
  expect(problemsWith(embedded.filter(({ name }) => name !== "libggml-metal.so"))).toEqual([
    "libggml-metal.so is not embedded",
  ]);
  expect(() => embeddedFiles(contentOf("rg"), staged)).toThrow("The executable does not hold");
});

test("an import that macOS is not known to have is refused", () => {
  const fewer = new Map([...system, [LIBCXX, system.get(LIBCXX).difference(new Set(["___cxa_throw"]))]]);
  expect(problemsWith(embedded, fewer)).toContainEqual(
    expect.stringContaining("libplank.dylib imports ___cxa_throw"),
  );
});

test.skipIf(process.platform === "darwin")("a libc++ symbol off the list does not link", async () => {
  using space = workspace({
    "new.cpp": "namespace std { void arrived_later(); }\nint main() { std::arrived_later(); }",
  });
  const files = { sources: [join(space.cwd, "new.cpp")], output: join(space.cwd, "new") };
  const outcome = await compileNative({ target, kind: "program", flags: [], libraries: [], ...files }).catch(
    String,
  );
  expect(outcome).toMatch(/undefined symbol.*arrived_later/);
});
