import { expect, test } from "bun:test";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, readdirSync, statSync } from "node:fs";
import { existsSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { readIndex } from "../../src/engine/local/cache/snapshot-files.ts";
import { encodeGguf, floatTensor } from "../models/gguf-writer.ts";
import { describeTinyModel, tinyModel } from "../models/tiny.ts";
import { job, openRuntime, request, scratchHome, user } from "../support/engine.ts";

const path = await tinyModel({ kind: "hybrid" });
const prefix = {
  system: "Shared by every project. ".repeat(4),
  tools: [],
  project: "This project's rules. ".repeat(4),
};

/** One run of the engine: a reply to `messages`, then the save that an exit makes. */
function session(home, messages, { model = path, overrides = {}, ...options } = {}) {
  const notices = [];
  using runtime = openRuntime(home, model, { emit: ({ text }) => notices.push(text), ...options });
  const reply = runtime.generate(request(messages, { prefix, ...overrides }), job());
  runtime.save();
  return { reply, notices, reused: reply.usage.reusedTokens };
}

const files = (home) => readdirSync(join(home.path, "kv")).map((name) => join(home.path, "kv", name));
const kinds = (home) => files(home).map((file) => readIndex(file).header.kind);
const tipOf = (home) => files(home).find((file) => readIndex(file).header.kind === "tip");

function resumable(home) {
  const { reply } = session(home, [user("First question")]);
  return [user("First question"), reply, user("Second question")];
}

test("a start loads the deepest match: the session's tip, the project's prefix or the shared one", () => {
  using home = scratchHome();
  const messages = resumable(home);
  const resumed = session(home, messages);
  const sameProject = session(home, [user("Another question")]);
  const otherProject = session(home, [user("Another")], {
    overrides: { prefix: { ...prefix, project: "Other." } },
  });
  expect(resumed.reused).toBe(resumed.reply.trace.offset);
  expect(sameProject.reused).toBeGreaterThan(prefix.system.length + prefix.project.length);
  expect(otherProject.reused).toBeWithin(prefix.system.length, prefix.system.length + 30);
});

test("files are private, and a session's new tip replaces its old one", () => {
  using home = scratchHome();
  session(home, resumable(home));
  expect(kinds(home).toSorted((left, right) => left.localeCompare(right))).toEqual([
    "prefix",
    "prefix",
    "tip",
  ]);
  expect(files(home).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
  expect(statSync(join(home.path, "kv")).mode & 0o777).toBe(0o700);
});

test("a torn, truncated or corrupt file costs a prefill and nothing else", async () => {
  using original = scratchHome();
  const messages = resumable(original);
  const tip = readFileSync(tipOf(original));
  const name = tipOf(original).split("/").at(-1);
  const expected = session(original, messages).reply.trace.sampled;
  // Half of the places fall in the header and the tokens, which are a small part of the file.
  const place = fc.oneof(fc.nat(900), fc.nat(tip.length - 1));
  const damage = fc.tuple(fc.constantFrom("flip", "truncate", "zero"), place);
  const property = fc.property(damage, ([kind, at]) => {
    using home = scratchHome();
    const file = join(home.path, "kv", name);
    const bytes = Buffer.from(tip);
    bytes[at] ^= kind === "flip" ? 0x10 : 0;
    mkdirSync(join(home.path, "kv"));
    writeFileSync(file, kind === "zero" ? bytes.fill(0, Math.min(at, tip.length - 64)) : bytes);
    truncateSync(file, kind === "truncate" ? at : tip.length);
    const { reply, reused, notices } = session(home, messages);
    expect(reused).toBeLessThan(reply.trace.offset);
    expect(reply.trace.sampled).toEqual(expected);
    expect(notices).toEqual([]);
  });
  await fc.assert(property, { seed: 2, numRuns: 30 });
});

test("a state of other weights or other cache settings is never loaded, even under our name", async () => {
  using home = scratchHome();
  using other = scratchHome();
  const messages = resumable(home);
  const ours = tipOf(home);
  const model = await tinyModel({ kind: "hybrid", seed: 2 });
  expect(session(home, messages, { model }).reused).toBe(0);
  expect(session(home, messages, { flashAttention: "off" }).reused).toBe(0);
  session(other, messages.slice(0, 1), { model });
  copyFileSync(tipOf(other), ours);
  const { reused, reply } = session(home, messages);
  expect(reused).toBeLessThan(reply.trace.offset);
});

test("a LongRoPE model's states are not shared across the window at which its positions change", () => {
  using home = scratchHome();
  const { metadata, tensors } = describeTinyModel({ kind: "dense" });
  const scaling = {
    "llama.rope.scaling.type": "longrope",
    "llama.rope.scaling.original_context_length": 1024,
  };
  const factors = (name, value) =>
    floatTensor(`rope_factors_${name}.weight`, [16], new Float32Array(16).fill(value));
  const model = join(home.path, "long.gguf");
  const all = [...tensors, factors("short", 1), factors("long", 8)];
  writeFileSync(model, encodeGguf({ ...metadata, ...scaling }, all));
  const [short, long, longer] = [1024, 2048, 4096].map((window) =>
    session(home, [user("Hello")], { model, window }),
  );
  expect([short.reused, long.reused]).toEqual([0, 0]);
  expect(long.reply.trace.sampled).not.toEqual(short.reply.trace.sampled);
  expect(longer.reused).toBe(longer.reply.usage.promptTokens - 1);
});

test("a start with a smaller window leaves a longer session's tip alone", async () => {
  using home = scratchHome();
  const model = await tinyModel({ kind: "dense" });
  const long = [user("word ".repeat(400))];
  long.push(session(home, long, { model }).reply, user("Go on"));
  session(home, [user("word ".repeat(100))], { model, window: 1024 });
  const { reused, reply } = session(home, long, { model });
  expect(reused).toBe(reply.trace.offset);
});

test("eviction goes by age and then by size, and leaves other programs' files", () => {
  using home = scratchHome();
  session(home, [user("Old")]);
  const old = tipOf(home);
  const foreign = join(home.path, "kv", "sysprompt.kv");
  writeFileSync(foreign, "not ours");
  for (const file of [old, foreign]) {
    utimesSync(file, 1000, 1000);
  }
  session(home, [user("New")]);
  expect(files(home)).not.toContain(old);
  const ours = () => files(home).filter((file) => file !== foreign);
  const total = () => ours().reduce((sum, file) => sum + statSync(file).size, 0);
  const mostBytes = total() + 1000;
  for (const text of ["One", "Two", "Three"]) {
    session(home, [user(text)], { cache: { mostBytes } });
    expect(total()).toBeLessThanOrEqual(mostBytes);
  }
  expect(readFileSync(foreign, "utf8")).toBe("not ours");
});

test("a large state is not written for one short question and its answer, but is once there is more to lose", () => {
  const cache = { largeStateBytes: 1000 };
  const tipsAfter = (converse) => {
    using home = scratchHome();
    converse(home);
    return kinds(home).filter((kind) => kind === "tip").length;
  };
  const ask = (home, ...messages) => session(home, messages, { cache }).reply;
  expect(tipsAfter((home) => ask(home, user("Hello")))).toBe(0);
  expect(tipsAfter((home) => ask(home, user("word ".repeat(120))))).toBe(1);
  expect(tipsAfter((home) => ask(home, user("Hello"), ask(home, user("Hello")), user("Go on")))).toBe(1);
});

test("with no session, only the prefixes reach the disk", () => {
  using home = scratchHome();
  session(home, [user("Private")], { cache: { tipsOnDisk: false } });
  expect(kinds(home)).toEqual(["prefix", "prefix"]);
});

test("a cache that cannot be written is reported once, and the reply still comes", () => {
  using home = scratchHome();
  writeFileSync(join(home.path, "kv"), "in the way");
  chmodSync(join(home.path, "kv"), 0o400);
  const { notices, reply } = session(home, [user("Hello")]);
  expect(notices).toEqual([expect.stringContaining("The KV cache was not saved in")]);
  expect(reply.usage.generatedTokens).toBeGreaterThan(0);
});

test("no conversation is saved into a home that was deleted", () => {
  using home = scratchHome();
  const notices = [];
  using runtime = openRuntime(home, path, { emit: ({ text }) => notices.push(text) });
  runtime.generate(request([user("A secret")], { prefix }), job());
  rmSync(home.path, { recursive: true });
  runtime.save();
  expect(notices.join()).toContain("plank's home has been deleted");
  expect(existsSync(join(home.path, "kv"))).toBe(false);
});

test("warming reads the prefix ahead of the prompt, and is counted as prefill", () => {
  using home = scratchHome();
  using runtime = openRuntime(home, path);
  runtime.warm(request([], { prefix }), job());
  const warmed = runtime.cache.sequence.tokens.length;
  const work = job();
  const { usage } = runtime.generate(request([user("Hello")], { prefix }), work);
  expect(usage.promptTokens - warmed).toBeLessThan(30);
  expect(work.events.filter(({ type }) => type === "progress")).toEqual([]);
  expect(usage.reusedTokens).toBe(0);
});

test("a save clears away what a killed engine left half written, and makes room for what a live one is writing", () => {
  using home = scratchHome();
  session(home, [user("First question")]);
  const mostBytes = 1e7;
  const partial = (pid) =>
    join(home.path, "kv", `${"a".repeat(16)}-${"b".repeat(16)}.plankkv.${pid}.partial`);
  const [dead, live] = [partial(Bun.spawnSync(["true"]).pid), partial(process.pid)];
  const tipBytes = statSync(tipOf(home)).size;
  writeFileSync(dead, "half");
  writeFileSync(live, Buffer.alloc(mostBytes - Math.ceil(1.5 * tipBytes)));
  utimesSync(live, new Date(), new Date(Date.now() - 60_000));
  session(home, [user("Other question")], { cache: { mostBytes } });
  expect(files(home).filter((file) => file.endsWith(".partial"))).toEqual([live]);
  expect(files(home).reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThanOrEqual(mostBytes);
});
