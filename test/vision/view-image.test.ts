import { describe, expect, test } from "bun:test";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { findPastedImages } from "../../src/features/files/mentions.ts";
import { fitWithin } from "../../src/features/documents/scale.ts";
import { tinyProjector } from "../models/tiny-projector.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { png, tiles } from "./pictures.ts";

const WORDS = "connection refused";
const screenshot = readFileSync(join(import.meta.dir, "error.png"));
const small = tiles(128, 64);
const view = (path) => call("view_image", { path });

const sentImages = ({ messages }) =>
  messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .filter(({ type }) => type === "image_url")
    .map(({ image_url }) => Buffer.from(image_url.url.split(",")[1], "base64"));
const metadataOf = (file) => new Bun.Image(file).metadata();

describe("with a provider", () => {
  test("an image is sent scaled to the budget, as PNG or JPEG", async () => {
    const convert = (format) => new Bun.Image(small)[format]().bytes();
    using space = workspace({
      "big.png": tiles(1920, 1080),
      "a.webp": await convert("webp"),
      "b.jpg": await convert("jpeg"),
    });
    using server = scriptedServer([view("big.png"), view("a.webp"), view("b.jpg"), "Seen."]);
    const { results } = await runJson(space, server.args, ["Look"]);
    expect(results[0].text).toBe("[big.png: 1920x1080 pixels, shown at 836x470]");
    expect(await Promise.all(sentImages(server.requests[3]).map(metadataOf))).toMatchObject([
      { width: 836, height: 470, format: "png" },
      { width: 128, height: 64, format: "png" },
      { width: 128, height: 64, format: "jpeg" },
    ]);
  });

  test("a pasted or mentioned image goes with the prompt, and again after a resume", async () => {
    using space = workspace({ "Screen Shot.png": small, "other.png": small, "unasked.png": small });
    using server = scriptedServer(["One.", "Two."]);
    await runJson(space, server.args, [
      `Is ${space.cwd}/Screen\\ Shot.png like @other.png? Leave unasked.png.`,
    ]);
    await runJson(space, [...server.args, "--continue"], ["Sure?"]);
    expect(server.requests.map((body) => sentImages(body).length)).toEqual([2, 2]);
  });

  test("a model that refuses images gets their text at once, and is told so", async () => {
    using space = workspace({ "error.png": screenshot });
    const replies = [view("error.png"), view("error.png"), "Done."];
    const refusal = { error: { message: "m is not a multimodal model" } };
    using server = scriptedServer((body) =>
      sentImages(body).length > 0 ? Response.json(refusal, { status: 400 }) : replies.shift(),
    );
    const { results, ends } = await runJson(space, server.args, ["Look"]);
    const told = new RegExp(`cannot see images[^]*${WORDS}`, "i");
    expect(server.requests[2].messages.at(-1).content).toMatch(told);
    expect(results[1].text).toMatch(told);
    expect(ends).toEqual(["done"]);
  });

  test("bad input is an ordinary tool error", async () => {
    const bomb = png(1, 1, () => [0, 0, 0, 255], [20_000, 20_000]);
    using space = workspace({
      "cut.png": tiles(512, 512).subarray(0, 300),
      "text.png": "words",
      "empty.png": "",
      "bomb.png": bomb,
      "ok.png": small,
    });
    mkdirSync(join(space.cwd, "folder.png"));
    const cases = [
      [view("cut.png"), "damaged image"],
      [view("text.png"), "is not a PNG"],
      [view("empty.png"), "is not a PNG"],
      [view("bomb.png"), "more than 100 million pixels"],
      [view("folder.png"), "is a folder"],
      [view("gone.png"), "does not exist"],
      [call("read", { path: "ok.png" }), "Call view_image"],
    ];
    using server = scriptedServer([{ calls: cases.flatMap(([reply]) => reply.calls) }, "Done."]);
    const { results } = await runJson(space, server.args, ["Look"]);
    expect(results).toMatchObject(
      cases.map(([, text]) => ({ ok: false, text: expect.stringContaining(text) })),
    );
    expect(sentImages(server.requests[1])).toEqual([]);
  });

  test("an image that the policy hides is not sent, by any road", async () => {
    using space = workspace({ "private/scan.png": small });
    space.settings({ permissions: { deny: ["read(private/**)"] } });
    symlinkSync("private/scan.png", join(space.cwd, "link.png"));
    using server = scriptedServer([view("link.png"), "Done."]);
    const { results } = await runJson(space, server.args, ["See @private/scan.png"]);
    expect(results.map(({ ok }) => ok)).toEqual([false, false]);
    expect(sentImages(server.requests[1])).toEqual([]);
  });
});

describe("with a local model", async () => {
  const model = await tinyModel({ kind: "hybrid" });
  const projector = await tinyProjector("qwen3vl_merger");
  const local = (...more) => ["-m", model, "-t", "1", "-n", "4", "--temp", "0", "--max-steps", "1", ...more];

  test("an image reaches the model, and a resumed session re-reads none of it", async () => {
    using space = workspace({ "a.png": tiles(384, 256), "b.png": tiles(384, 512) });
    const run = async (prompt, ...more) =>
      (await runJson(space, local("--mmproj", projector, ...more), [prompt])).usage[0];
    const shorter = await run("See @a.png");
    const taller = await run("See @b.png");
    const resumed = await run("More", "--continue");
    expect(taller.prompt_tokens - shorter.prompt_tokens).toBe(96);
    expect(taller.generated_tokens).toBeGreaterThan(0);
    expect(resumed.reused_tokens).toBe(taller.prompt_tokens + taller.generated_tokens);
  });

  test("a projector in the model's folder is found", async () => {
    using space = workspace({
      "a.png": tiles(384, 256),
      "models/m-Q4_K_M.gguf": readFileSync(model),
      "models/mmproj-F16.gguf": readFileSync(projector),
    });
    const run = (...more) => runJson(space, local("-m", "models/m-Q4_K_M.gguf", ...more), ["See @a.png"]);
    const [found, named] = [await run(), await run("--mmproj", projector)];
    expect(found.results[0].text).toBe("[a.png: 384x256 pixels]");
    expect(found.usage[0].prompt_tokens).toBe(named.usage[0].prompt_tokens);
  });

  test("with no projector, the model gets the image's text and is told so", async () => {
    using space = workspace({ "error.png": screenshot });
    const { results, stderr, notices } = await runJson(space, local(), ["See @error.png"]);
    expect(notices.join("\n")).toMatch(/cannot see images.*error.png.*--mmproj/);
    expect(stderr).toBe("");
    expect(results[0].text).toMatch(new RegExp(`cannot see images[^]*${WORDS}`, "i"));
  });

  test.each([
    ["gone.gguf", /gone\.gguf.*(does not exist|no such)/i],
    [model, /is not a vision projector/],
  ])("--mmproj with a wrong file gets one line", async (path, message) => {
    using space = workspace();
    const { status, stderr } = await runPlank(space, local("--mmproj", path, "-p", "hi"));
    expect([status, ...stderr.trim().split("\n")]).toEqual([1, expect.stringMatching(message)]);
  });
});

test("the ways in which terminals paste a path", () => {
  using space = workspace({ "it's a (1)\u202fAM.png": small, "a b.png": small, "c.png": small, "d.txt": "" });
  const found = (text) =>
    findPastedImages(text.replaceAll("DIR", space.cwd), space.cwd).map((path) =>
      path.slice(space.cwd.length + 1),
    );
  expect(found("DIR/it\\'s\\ a\\ \\(1\\)\u202fAM.png ")).toEqual(["it's a (1)\u202fAM.png"]);
  expect(found(`'DIR/a b.png' "DIR/a b.png" file://DIR/a%20b.png`)).toEqual([
    "a b.png",
    "a b.png",
    "a b.png",
  ]);
  expect(found("What is in (DIR/c.png)?")).toEqual(["c.png"]);
  expect(found("c.png DIR/d.txt DIR/gone.png https://example.com/DIR/c.png file:///%zz.png")).toEqual([]);
});

test("any size is fitted within the budget, and never enlarged or lost", async () => {
  const side = fc.integer({ min: 1, max: 100_000 });
  const property = fc.property(side, side, (width, height) => {
    const fitted = fitWithin({ width, height }, 384);
    expect(fitted.width * fitted.height).toBeWithin(1, 384 * 1024 + 1);
    expect([fitted.width <= width, fitted.height <= height]).toEqual([true, true]);
  });
  await fc.assert(property, { seed: 1 });
});
