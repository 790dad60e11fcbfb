import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { dlopen } from "bun:ffi";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { llamaLinkLibraries, llamaSource } from "../../native/toolchain/llama.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { Failure } from "../../src/core/failure.ts";
import { checkModel } from "../../src/engine/local/models/check.ts";
import { TENSOR_BLOCKS } from "../../src/engine/local/models/gguf-header.ts";
import { encodeGguf } from "../models/gguf-writer.ts";
import { tinyModel } from "../models/tiny.ts";
import { workspace } from "../support/plank.ts";
import { smallGguf, splitGguf } from "./samples.ts";

const sample = smallGguf();

function refusal(path) {
  try {
    checkModel(path);
  } catch (error) {
    expect(error).toBeInstanceOf(Failure);
    expect(error.message).not.toContain("\n");
    return error.message;
  }
  return "accepted";
}

function patched(offset, bytes) {
  const copy = Buffer.from(sample);
  copy.set(bytes, offset);
  return copy;
}

test.each(["dense", "sliding", "hybrid"])("a whole %s model is accepted", async (kind) => {
  const path = await tinyModel({ kind });
  expect(checkModel(path)).toEqual({ path, name: `tiny-${kind}`, files: [path] });
});

test("a vocabulary far larger than the reader's window is skipped exactly", () => {
  const tokens = Array.from({ length: 60_000 }, (_, index) => `token${index}`);
  const model = smallGguf({ tokens: { string: tokens }, long: "x".repeat(600_000) });
  using space = workspace({ "whole.gguf": model, "cut.gguf": model.subarray(0, -1) });
  expect(refusal(join(space.cwd, "whole.gguf"))).toBe("accepted");
  expect(refusal(join(space.cwd, "cut.gguf"))).toContain("lacks the last 1 byte of");
});

test.each([
  ["is empty", ""],
  ["is not a GGUF file.", "hello, world"],
  ["it is an HTML page", "\ufeff\n<!DOCTYPE html><title>Sign in</title>"],
  ["it is a Git LFS pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"],
  ["it is a safetensors file", '\x10\0\0\0\0\0\0\0{"__metadata__":{}}'],
  ["older GGML format", "tjgg\x03\0\0\0"],
  ["is GGUF version 1,", patched(4, [1])],
  ["is GGUF version 4,", patched(4, [4])],
  ["big-endian", patched(4, [0, 0, 0, 3])],
  ["impossible number of tensors", patched(15, [0xff])],
  ["impossible number of keys", patched(23, [0xff])],
  ["impossible length of a name", patched(31, [0xff])],
  ["alignment is not a power of two", smallGguf({ "general.alignment": 0 })],
  ["ends inside its header", sample.subarray(0, 40)],
  ["lacks the last 100 bytes", sample.subarray(0, -100)],
  ["holds no weights", encodeGguf({ "general.architecture": "llama" }, [])],
  ["is a vision projector", smallGguf({ "general.architecture": "clip" })],
  ["is an adapter file", smallGguf({ "general.type": "adapter" })],
])("the refusal says: %s", (expected, content) => {
  using space = workspace({ "m.gguf": content });
  const path = join(space.cwd, "m.gguf");
  expect(refusal(path)).toStartWith(path);
  expect(refusal(path)).toContain(expected);
});

test("a missing file, a folder and a pipe are named as such", () => {
  using space = workspace();
  Bun.spawnSync(["mkfifo", join(space.cwd, "pipe")]);
  expect(refusal(join(space.cwd, "none.gguf"))).toContain("does not exist");
  expect(refusal(space.cwd)).toContain("is a folder");
  expect(refusal(join(space.cwd, "pipe"))).toContain("pipe or socket");
});

test("every truncation is called one", () => {
  using space = workspace({ "m.gguf": sample });
  const path = join(space.cwd, "m.gguf");
  for (let length = sample.length - 1; length > 0; length--) {
    truncateSync(path, length);
    expect(refusal(path)).toContain("is truncated");
  }
});

test("a corrupted header is accepted or refused for a stated cause, never by accident", async () => {
  using space = workspace();
  const edits = fc.array(fc.tuple(fc.nat(sample.length - 1), fc.nat(255)), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(edits, async (changes) => {
    const copy = Buffer.from(sample);
    for (const [offset, byte] of changes) {
      copy[offset] = byte;
    }
    space.write("m.gguf", copy);
    expect(refusal(join(space.cwd, "m.gguf"))).not.toMatch(/cannot be read|NaN|Infinity|undefined/);
  });
  await fc.assert(property, { seed: 2, numRuns: 1500 });
});

test("a split model needs all its parts, whole, and is named by the first", () => {
  const [first, second, third] = splitGguf(3);
  using space = workspace({
    "m-00001-of-00003.gguf": first,
    "m-00003-of-00003.gguf": third,
    "x.gguf": first,
  });
  const files = [1, 2, 3].map((part) => join(space.cwd, `m-0000${part}-of-00003.gguf`));
  expect(refusal(files[0])).toBe(`Part 2 of 3 of the model is missing: ${files[1]}`);
  expect(refusal(files[2])).toEndWith(`is part 3 of 3. Name the first part instead: ${files[0]}`);
  expect(refusal(join(space.cwd, "x.gguf"))).toEndWith("its name must end in -00001-of-00003.gguf.");
  space.write("m-00002-of-00003.gguf", second.subarray(0, -1));
  expect(refusal(files[0])).toStartWith(`${files[1]} is truncated`);
  space.write("m-00002-of-00003.gguf", third);
  expect(refusal(files[0])).toStartWith(`${files[1]} is not part 2`);
  space.write("m-00002-of-00003.gguf", second);
  expect(checkModel(files[0])).toEqual({ path: files[0], name: "m", files });
  symlinkSync(files[0], join(space.cwd, "link.gguf"));
  expect(checkModel(join(space.cwd, "link.gguf")).files).toEqual(files);
});

test("the table of tensor types is the library's own", async () => {
  const library = (await llamaLinkLibraries(hostTarget())).find((path) => path.includes("libggml-base"));
  const { symbols } = dlopen(library, {
    ggml_blck_size: { args: ["i32"], returns: "i64_fast" },
    ggml_type_size: { args: ["i32"], returns: "i64_fast" },
  });
  const header = await Bun.file(join(await llamaSource(), "ggml/include/ggml.h")).text();
  const count = Number(/GGML_TYPE_COUNT\s*= (\d+)/.exec(header)[1]);
  const types = Array.from({ length: count }, (_, type) => type).filter((type) =>
    symbols.ggml_blck_size(type),
  );
  const blocks = types.map((type) => [type, [symbols.ggml_blck_size(type), symbols.ggml_type_size(type)]]);
  expect(TENSOR_BLOCKS).toEqual(Object.fromEntries(blocks));
});
