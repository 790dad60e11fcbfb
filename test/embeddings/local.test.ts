import { afterAll, expect, test } from "bun:test";
import { copyFileSync, readFileSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { LocalEmbedder } from "../../src/engine/local/embed/embedder.ts";
import { encodeGguf, floatTensor } from "../models/gguf-writer.ts";
import { embeddingModel } from "../models/minilm.ts";
import { describeTinyModel, tinyModel } from "../models/tiny.ts";
import { eventually, runPlank, workspace } from "../support/plank.ts";
import { dot, never, openEmbedder } from "./support.ts";

const space = workspace();
const minilm = await openEmbedder(space, { "index.embeddingModel": await embeddingModel() });
const embed = (embedder, ...texts) => embedder.embed(texts, "document", never);

afterAll(async () => {
  await minilm.close();
  space[Symbol.dispose]();
});

/** A decoder that pools at its last token, as Qwen3-Embedding does. Each byte is a token. */
function decoderFile(name, { seed = 1, extra = {}, alter = (tensors) => tensors } = {}) {
  const { metadata, tensors } = describeTinyModel({ kind: "dense", contextLength: 64, seed });
  const pooling = { [`${metadata["general.architecture"]}.pooling_type`]: 3 };
  space.write(name, encodeGguf({ ...metadata, ...pooling, ...extra }, alter(tensors)));
  return join(space.cwd, name);
}

function openDecoder(name, options, settings = {}) {
  return openEmbedder(space, { "index.embeddingModel": decoderFile(name, options), ...settings });
}

function engineProcesses() {
  const { stdout } = Bun.spawnSync(["pgrep", "-P", String(process.pid), "-f", "engine-process"]);
  return new Set(stdout.toString().split("\n").filter(Boolean).map(Number));
}

async function processStartedBy(embedder) {
  const before = engineProcesses();
  await embed(embedder, "a");
  const started = [...engineProcesses().difference(before)];
  expect(started).toHaveLength(1);
  return started[0];
}

test("likenesses are those that ONNX Runtime gives for the same model", async () => {
  const [question, code, cat, kitten] = await embed(
    minilm,
    "How do I stop memory from being swapped out?",
    "if (!mlock(addr, size)) { return true; } // pin the pages in RAM",
    "The cat sits outside",
    "A kitten is in the garden",
  );
  expect(question).toHaveLength(384);
  const likenesses = [dot(question, code), dot(cat, kitten), dot(question, cat), dot(code, cat)];
  for (const [index, expected] of [0.426, 0.544, -0.011, -0.123].entries()) {
    expect(Math.abs(likenesses[index] - expected)).toBeLessThan(0.01);
  }
});

test("a text's vector does not depend on the texts around it", async () => {
  await using decoder = await openDecoder("decoder.gguf");
  const texts = Array.from({ length: 40 }, (_, index) => `${index * 7}`);
  for (const embedder of [minilm, decoder]) {
    const together = await embed(embedder, ...texts);
    for (const index of [0, 17, 39]) {
      const [alone] = await embed(embedder, texts[index]);
      expect(dot(alone, together[index])).toBeGreaterThan(0.999);
      expect(dot(alone, together[1])).toBeLessThan(0.99);
    }
  }
});

test("a long text is cut at the trained window, and keeps its closing token", async () => {
  const extra = { "tokenizer.ggml.add_eos_token": true };
  await using decoder = await openDecoder("closing.gguf", { extra });
  const fits = "abcdefg".repeat(9);
  const [whole, cut, shorter] = await embed(decoder, fits, fits + "z".repeat(5_000_000), fits.slice(0, -1));
  expect(cut).toEqual(whole);
  expect(shorter).not.toEqual(whole);
});

test("what looks like a special token is text", async () => {
  const [marker, spaced] = await embed(minilm, "[SEP]", "[ sep ]");
  expect(dot(marker, spaced)).toBeGreaterThan(0.999);
});

test("any text has a vector of length 1, and a NUL does not end it", async () => {
  await using decoder = await openDecoder("decoder.gguf");
  const random = await fc.sample(fc.string({ unit: "binary", maxLength: 6 }), { seed: 1, numRuns: 12 });
  const texts = ["a\0cat", "a\0dog", "", " \n", "\0", "\ud800", "x\udc00", "\ufffd\uffff", ...random];
  for (const embedder of [minilm, decoder]) {
    const vectors = await embed(embedder, ...texts);
    expect(vectors.map((vector) => dot(vector, vector).toFixed(3))).toEqual(texts.map(() => "1.000"));
    expect(dot(vectors[0], vectors[1])).toBeLessThan(0.99);
  }
});

test("a query and a document each get their own prefix", async () => {
  const prefixes = { "index.queryPrefix": "q: ", "index.documentPrefix": "d: " };
  await using plain = await openDecoder("decoder.gguf");
  await using prefixed = await openDecoder("decoder.gguf", {}, prefixes);
  expect(await prefixed.embed(["x"], "query", never)).toEqual(await embed(plain, "q: x"));
  expect(await embed(prefixed, "x")).toEqual(await embed(plain, "d: x"));
  expect(prefixed.identity).not.toBe(plain.identity);
});

test("the identity follows the weights, not the file's name or date", async () => {
  const path = decoderFile("first.gguf");
  await using first = await openEmbedder(space, { "index.embeddingModel": path });
  const { identity } = first;
  renameSync(path, `${path}.moved`);
  utimesSync(`${path}.moved`, 1, 1);
  expect((await openEmbedder(space, { "index.embeddingModel": `${path}.moved` })).identity).toBe(identity);
  copyFileSync(decoderFile("other.gguf", { seed: 2 }), path);
  expect(first.identity).not.toBe(identity);
});

test("a cancel rejects with its reason, and frees the model for the next call", async () => {
  await embed(minilm, "loaded");
  const controller = new AbortController();
  // Hours of work, unless the engine stops too.
  const work = minilm.embed(Array(50_000).fill("word ".repeat(100)), "document", controller.signal);
  await Bun.sleep(50);
  controller.abort(new Error("enough"));
  await expect(work).rejects.toThrow("enough");
  expect(await embed(minilm, "next")).toHaveLength(1);
});

test("a crash fails that call alone, and closing ends the process", async () => {
  await using embedder = await openDecoder("crashing.gguf");
  const first = await processStartedBy(embedder);
  const work = embed(embedder, ...Array(50_000).fill("word ".repeat(10)));
  process.kill(first, "SIGKILL");
  await expect(work).rejects.toThrow(
    "The embedding model crashing failed. The engine was killed, perhaps for lack of memory.",
  );
  const second = await processStartedBy(embedder);
  await embedder.close();
  expect(engineProcesses()).not.toContain(second);
});

test("callers share one process, which ends when idle and starts again", async () => {
  const path = decoderFile("idle.gguf");
  const setup = { home: space.home, name: "idle", identify: () => "", locate: async () => path, threads: 1 };
  const embedder = new LocalEmbedder({ ...setup, idleMs: 200 });
  const before = engineProcesses();
  const [first] = await Promise.all([embed(embedder, "a"), embed(embedder, "b")]);
  expect(engineProcesses().difference(before).size).toBeLessThanOrEqual(1);
  await eventually(() => engineProcesses().difference(before).size === 0);
  expect(await embed(embedder, "a")).toEqual(first);
  await embedder.close();
});

test("an embedding model is refused as the chat model", async () => {
  const { status, stderr } = await runPlank(space, ["-m", await embeddingModel(), "-p", "hi"]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("is an embedding model, which cannot chat")]);
});

function truncated() {
  space.write("cut.gguf", readFileSync(decoderFile("cut.gguf")).subarray(0, -1000));
  return "cut.gguf";
}

const zeroed = ({ name, shape, data }) => floatTensor(name, shape, new Float32Array(data.length / 4));

test.each([
  ["a chat model", () => tinyModel({ kind: "dense" }), "is not an embedding model"],
  ["a missing file", () => "none.gguf", "none.gguf does not exist"],
  ["a folder", () => space.home, "is a folder"],
  ["a truncated file", truncated, "is truncated"],
  [
    "a model that lacks a tensor",
    () => decoderFile("lacking.gguf", { alter: (tensors) => tensors.slice(1) }),
    /^Cannot load the embedding model .*lacking.gguf: .*token_embd/,
  ],
  [
    "a model of zeros",
    () => decoderFile("zeros.gguf", { alter: (tensors) => tensors.map(zeroed) }),
    "its weights may be damaged",
  ],
])("%s is refused with its cause", async (_, make, cause) => {
  await using embedder = await openEmbedder(space, { "index.embeddingModel": await make() });
  expect(embedder.identity).toBeString();
  await expect(embed(embedder, "a")).rejects.toThrow(cause);
});
