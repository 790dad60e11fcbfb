import { expect, test } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { eventually, spawnPlank, workspace } from "../support/plank.ts";
import { mockHub, sendHalf, sendRange } from "./mock-hub.ts";
import { smallGguf, splitGguf } from "./samples.ts";
import { models, sizeAt, storeContents, stored } from "./store-files.ts";

const NAME = "tiny-Q4_K_M.gguf";
const model = smallGguf({}, 200_000);
const half = model.length / 2;
const files = { [NAME]: model };
const PULL = ["pull", "hf:acme/tiny"];
/** Shortens the pauses between tries. */
const HURRY = { HF_HUB_DOWNLOAD_TIMEOUT: "2" };

const partialOf = (space) => stored(space, `${NAME}.partial`);
const halfArrives = (space) => eventually(() => sizeAt(partialOf(space)) === half);
const dropAtHalf = (space) => (download) =>
  sendHalf(download, () => halfArrives(space).then(() => download.response.destroy()));
const ignoreRange = (download) => sendRange({ ...download, from: 0 });

function expectWhole(space, run) {
  expect(run.status).toBe(0);
  expect(run.stdout).toBe(`${stored(space, NAME)}\n`);
  expect(readFileSync(stored(space, NAME)).equals(model)).toBe(true);
  expect(existsSync(partialOf(space))).toBe(false);
}

async function interruptAtHalf(space, hub, signal) {
  const child = spawnPlank(space, ["models", ...PULL], { env: hub.env });
  await halfArrives(space);
  child.kill(signal);
  return { status: await child.exited, stderr: await child.stderr.text() };
}

test("a model is downloaded once, and then found with no request", async () => {
  using space = workspace();
  using hub = await mockHub({ "README.md": "hi", "mtp-Q4_K_M.gguf": "no", ...files }, { pageSize: 1 });
  const run = await models(space, hub, PULL);
  expectWhole(space, run);
  expect(run.stderr).toContain("Downloading hf:acme/tiny:Q4_K_M, 800 kB of 800 kB\n");
  expect(run.stderr).not.toContain("\x1b");
  hub.requests.length = 0;
  for (const name of ["hf:acme/tiny", "ACME/Tiny:q4_k_m", `hf:acme/tiny:${NAME}`]) {
    expectWhole(space, await models(space, hub, ["pull", name]));
  }
  expect(hub.requests).toEqual([]);
});

test.each([
  ["honours the range", sendRange],
  ["ignores the range", ignoreRange],
  ["starts too early", (download) => sendRange({ ...download, from: 1000 })],
])("a dropped download is finished from a server that %s", async (_, answer) => {
  using space = workspace();
  using hub = await mockHub(files, { script: [dropAtHalf(space), answer] });
  expectWhole(space, await models(space, hub, PULL, HURRY));
  expect(hub.downloads.map(({ from }) => from)).toEqual([0, half]);
});

test.each([
  ["starts too late", (download) => sendRange({ ...download, from: half + 1 })],
  ["refuses the range", ({ response }) => response.writeHead(416).end()],
])("a download starts over when the server %s", async (_, answer) => {
  using space = workspace();
  using hub = await mockHub(files, { script: [dropAtHalf(space), answer] });
  expectWhole(space, await models(space, hub, PULL, HURRY));
  expect(hub.downloads.map(({ from }) => from)).toEqual([0, half, 0]);
});

test("a silent connection is given up and resumed", async () => {
  using space = workspace();
  using hub = await mockHub(files, { script: [sendHalf] });
  expectWhole(space, await models(space, hub, PULL, HURRY));
  expect(hub.downloads.at(-1).from).toBe(half);
});

test("a server that keeps failing ends the run, and what arrived is kept", async () => {
  using space = workspace();
  const failures = Array(6).fill(({ response }) => response.writeHead(503).end());
  using hub = await mockHub(files, { script: [dropAtHalf(space), ...failures] });
  const run = await models(space, hub, PULL, HURRY);
  expect(run.status).toBe(1);
  expect(run.stderr).toMatch(/plank: .* answered 503 .* Run the same command to resume\.\n$/);
  expect(sizeAt(partialOf(space))).toBe(half);
});

/** Refuses every request until the time that it names is over, so only a client that waits gets through. */
function limitFor(seconds, status, headers) {
  let opensAt;
  return (response) => {
    opensAt ??= Date.now() + 1000 * seconds;
    return Date.now() < opensAt && Boolean(response.writeHead(status, headers).end());
  };
}

test.each([
  ["tree", 429, { ratelimit: '"api";r=0;t=2' }],
  ["resolve", 429, { ratelimit: '"resolvers";r=0;t=2' }],
  ["tree", 503, { "retry-after": "2" }],
])("a %s request that gets %d waits as the hub asks, and says so", async (route, status, headers) => {
  using space = workspace();
  const limit = limitFor(2, status, headers);
  using hub = await mockHub(files, {
    intercept: (path, response) => path.includes(route) && limit(response),
  });
  const run = await models(space, hub, PULL, HURRY);
  expectWhole(space, run);
  expect(run.stderr).toMatch(/Waiting 2 s, as 127.0.0.1:\d+ asks/);
  expect(hub.requests.filter(({ path }) => path.includes(route))).toHaveLength(2);
});

test.each([
  [1, 0],
  [4, 1],
])("after %d failures of the listing the status is %d", async (count, status) => {
  using space = workspace();
  let failures = count;
  // The hub sends this header with any answer.
  const fail = (response) => response.writeHead(503, { ratelimit: '"api";r=499;t=300' }).end();
  using hub = await mockHub(files, { intercept: (_, response) => failures-- > 0 && fail(response) });
  expect((await models(space, hub, PULL, HURRY)).status).toBe(status);
});

test("a wait of over ten minutes is named, and left to the user", async () => {
  using space = workspace();
  const limited = ({ response }) => response.writeHead(429, { ratelimit: '"resolvers";r=0;t=3600' }).end();
  using hub = await mockHub(files, { script: [limited] });
  const run = await models(space, hub, PULL, HURRY);
  expect(run.stderr).toContain("too many requests. Wait 3600 s. The limit is higher with HF_TOKEN.");
});

test.each(["SIGINT", "SIGKILL"])("after %s the next run resumes", async (signal) => {
  using space = workspace();
  using hub = await mockHub(files, { script: [sendHalf] });
  expect((await interruptAtHalf(space, hub, signal)).status).toBe(signal === "SIGINT" ? 130 : 137);
  expect(existsSync(stored(space, NAME))).toBe(false);
  expect((await models(space, hub, [])).stdout).toMatch(/^hf:acme\/tiny:Q4_K_M +800 kB +unfinished, 50%\n/);
  expectWhole(space, await models(space, hub, PULL));
  expect(hub.downloads.map(({ from }) => from)).toEqual([0, half]);
});

test("a partial file that was damaged on disk is replaced", async () => {
  using space = workspace();
  using hub = await mockHub(files, { script: [sendHalf] });
  await interruptAtHalf(space, hub, "SIGINT");
  writeFileSync(partialOf(space), Buffer.alloc(half));
  expectWhole(space, await models(space, hub, PULL));
});

test("a partial file is not continued with a newer file's bytes", async () => {
  using space = workspace();
  const changing = { [NAME]: Buffer.from(model).fill(7, 1000, 2000) };
  using hub = await mockHub(changing, { script: [sendHalf] });
  await interruptAtHalf(space, hub, "SIGINT");
  changing[NAME] = model;
  expectWhole(space, await models(space, hub, PULL));
  expect(hub.downloads.map(({ from }) => from)).toEqual([0, 0]);
});

test.each([
  ["does not match its checksum", Buffer.from(model).fill(7, half, half + 1)],
  ["is longer than the hub said", Buffer.concat([model, Buffer.of(0)])],
])("a file that %s is not kept", async (message, bytes) => {
  using space = workspace();
  using hub = await mockHub(files, { script: [(download) => sendRange({ ...download, bytes })] });
  const run = await models(space, hub, PULL);
  expect(run.status).toBe(1);
  expect(run.stderr).toContain(message);
  expect(storeContents(space)).toEqual([]);
});

test("a file that lies in Git itself is verified by Git's digest", async () => {
  using space = workspace();
  const oid = Bun.spawnSync(["git", "hash-object", "--stdin"], { stdin: model }).stdout.toString().trim();
  using hub = await mockHub(files, { describe: (entry) => ({ ...entry, oid, lfs: undefined }) });
  expectWhole(space, await models(space, hub, PULL));
});

test("of two downloads at once, one waits for the other, and neither can be removed meanwhile", async () => {
  using space = workspace();
  const held = Promise.withResolvers();
  using hub = await mockHub(files, {
    script: [(download) => sendHalf(download, () => held.resolve(download))],
  });
  const first = models(space, hub, PULL);
  const { response } = await held.promise;
  const second = spawnPlank(space, ["models", ...PULL], { env: hub.env });
  let said = "";
  const listening = second.stderr.pipeTo(
    new WritableStream({ write: (chunk) => void (said += Buffer.from(chunk).toString()) }),
  );
  await eventually(() => said.includes("Waiting for another plank"));
  expect((await models(space, hub, ["rm", "acme/tiny"])).stderr).toMatch(/Another plank \(process \d+\)/);
  response.end(model.subarray(half));
  expectWhole(space, await first);
  expectWhole(space, { status: await second.exited, stdout: await second.stdout.text() });
  await listening;
  expect(hub.downloads).toHaveLength(1);
});

test("a model larger than the free space is refused before any of it is fetched", async () => {
  using space = workspace();
  using hub = await mockHub(files, { describe: (entry) => ({ ...entry, size: 9e15 }) });
  const run = await models(space, hub, PULL);
  expect(run.stderr).toMatch(/needs 9000000\.0 GB more, and .* has .* free\.\n$/);
  expect(hub.downloads).toEqual([]);
  expect(storeContents(space)).toEqual([]);
});

test("every part of a split model is fetched, and a part that the hub lacks is named first", async () => {
  using space = workspace();
  const [first, second] = splitGguf(2);
  const parts = { "Q4/m-00001-of-00002.gguf": first };
  using hub = await mockHub(parts);
  expect((await models(space, hub, PULL)).stderr).toContain("acme/tiny lacks Q4/m-00002-of-00002.gguf");
  expect(hub.downloads).toEqual([]);
  parts["Q4/m-00002-of-00002.gguf"] = second;
  const run = await models(space, hub, ["pull", "hf:acme/tiny:Q4"]);
  expect(run.stdout).toBe(`${stored(space, "Q4/m-00001-of-00002.gguf")}\n`);
  expect(readFileSync(stored(space, "Q4/m-00002-of-00002.gguf"))).toEqual(second);
});

test("the token goes to the hub, and not on to where it redirects", async () => {
  using space = workspace();
  using hub = await mockHub(files, { token: "hf_test" });
  expect((await models(space, hub, PULL)).stderr).toContain("A private or gated model needs HF_TOKEN.");
  expect((await models(space, hub, PULL, { HF_TOKEN: "hf_old" })).stderr).toContain("Check that HF_TOKEN");
  expect((await models(space, hub, PULL, { HF_TOKEN: "hf_a\nb" })).stderr).not.toContain("hf_a");
  expectWhole(space, await models(space, hub, PULL, { HF_TOKEN: "hf_test\n" }));
  expect(hub.downloads).toEqual([{ name: NAME, from: 0, authorization: undefined }]);
});

test("file names that would leave the store or drive a terminal are ignored", async () => {
  using space = workspace();
  const names = ["../../up-Q4_K_M.gguf", `${space.root}/root-Q4_K_M.gguf`, "\x1b[2J-Q4_K_M.gguf"];
  using hub = await mockHub(Object.fromEntries(names.map((name) => [name, model])));
  expect((await models(space, hub, PULL)).stderr).toContain("acme/tiny holds no GGUF model");
  expect(hub.downloads).toEqual([]);
});

test.each([
  ["acme/tiny has no Q8_0. It has Q4_K_M.", ["pull", "acme/tiny:Q8_0"], {}],
  ["probably gated", PULL, { describe: (entry) => ({ ...entry, lfs: { oid: "*".repeat(64) } }) }],
  ["did not answer with a list of files", PULL, { describe: () => "<html>" }],
  ["answered 404", PULL, { script: [({ response }) => response.writeHead(404).end()] }],
  [
    "not a web address",
    PULL,
    { script: [({ response }) => response.writeHead(302, { location: "data:,x" }).end()] },
  ],
])("the failure says: %s", async (message, args, options) => {
  using space = workspace();
  using hub = await mockHub(files, options);
  const run = await models(space, hub, args);
  expect(run.status).toBe(1);
  expect(run.stderr.trimEnd().split("\n").at(-1)).toContain(message);
  expect(storeContents(space)).toEqual([]);
});
