import { afterEach, expect, test } from "bun:test";
import { join } from "node:path";
import { locateModel } from "../../src/app/wiring/models.ts";
import { nobody } from "../../src/core/person.ts";
import { suggestModel } from "../../src/engine/local/models/catalogue.ts";
import { formatReference } from "../../src/engine/local/models/reference.ts";
import { eventually, workspace } from "../support/plank.ts";
import { mockHub, sendHalf } from "./mock-hub.ts";
import { smallGguf, splitGguf } from "./samples.ts";
import { fillHubCache, sizeAt, stored } from "./store-files.ts";

const suggestion = suggestModel();
const model = smallGguf({}, 50_000);
const files = { [`m-${suggestion.quant}.gguf`]: model };
const VARIABLES = ["HF_ENDPOINT", "HF_HUB_CACHE", "HF_TOKEN"];
const original = Object.fromEntries(VARIABLES.map((name) => [name, process.env[name]]));

afterEach(() => {
  for (const name of VARIABLES) {
    delete process.env[name];
    Object.assign(process.env, original[name] === undefined ? {} : { [name]: original[name] });
  }
});

function locator(space, hub, answer) {
  Object.assign(process.env, hub.env, { HF_HUB_CACHE: join(space.root, "cache"), HF_TOKEN: "" });
  const events = [];
  const questions = [];
  const confirm = async (question) => questions.push(question) && answer;
  const person = answer === undefined ? nobody : { ...nobody, present: true, confirm };
  const configured = { ...space, person, emit: (event) => events.push(event) };
  const locate = (reference, signal = new AbortController().signal) =>
    locateModel(configured, reference, signal);
  return { events, questions, locate };
}

test("a path is taken from the working folder, and a link keeps its name", async () => {
  using space = workspace({ "sub/a.gguf": model });
  using hub = await mockHub({});
  const { locate } = locator(space, hub);
  const path = join(space.cwd, "sub/a.gguf");
  expect(await locate("sub/a.gguf")).toEqual({ path, name: "a", files: [path] });
  const [first, second] = splitGguf(2);
  const snapshot = fillHubCache(space.root, {
    "m-00001-of-00002.gguf": first,
    "m-00002-of-00002.gguf": second,
  });
  expect((await locate(join(snapshot, "m-00001-of-00002.gguf"))).files).toHaveLength(2);
  await expect(locate("~/no-such-model.gguf")).rejects.toThrow(/^\/[^~]*no-such-model.gguf does not exist/);
});

test.each([undefined, false])(
  "with no model and the answer %p, the command is printed and nothing is sent",
  async (answer) => {
    using space = workspace();
    using hub = await mockHub(files);
    const command = `plank models pull ${formatReference(suggestion)}`;
    await expect(locator(space, hub, answer).locate(undefined)).rejects.toThrow(command);
    expect(hub.requests).toEqual([]);
  },
);

test("a first download that fails says what else to do", async () => {
  using space = workspace();
  using hub = await mockHub(files, { token: "unknown here" });
  await expect(locator(space, hub, true).locate(undefined)).rejects.toThrow(/answered 401.*\n.*\/model PATH/);
});

test("the first start offers a model and downloads it, and the second just uses it", async () => {
  using space = workspace();
  using hub = await mockHub(files);
  const { locate, events, questions } = locator(space, hub, true);
  const found = await locate(undefined);
  expect(found.name).toBe(`m-${suggestion.quant}`);
  expect(events.at(-1)).toMatchObject({ type: "progress", done: model.length, total: model.length });
  await locate("hf:acme/tiny");
  hub.requests.length = 0;
  expect(await locate(undefined)).toEqual(found);
  expect(questions).toEqual([expect.stringContaining(formatReference(suggestion))]);
  expect(hub.requests).toEqual([]);
});

test("any whole model is the default, and an interrupted one is not", async () => {
  using space = workspace();
  using hub = await mockHub({ "m-Q8_0.gguf": model }, { script: [sendHalf] });
  const { locate } = locator(space, hub);
  const interruption = new AbortController();
  const outcome = locate("hf:acme/tiny", interruption.signal).catch((error) => error);
  await eventually(() => sizeAt(stored(space, "m-Q8_0.gguf.partial")) === model.length / 2);
  interruption.abort();
  expect(await outcome).toBe(interruption.signal.reason);
  await expect(locate(undefined)).rejects.toThrow("No model is set");
  const found = await locate("hf:acme/tiny");
  expect(await locate(undefined)).toEqual(found);
});

test("a download that is not a GGUF file is refused", async () => {
  using space = workspace();
  using hub = await mockHub({ "m.gguf": Buffer.from("<html></html>") });
  await expect(locator(space, hub).locate("hf:acme/tiny")).rejects.toThrow("it is an HTML page");
});
