import { expect, test } from "bun:test";
import { join } from "node:path";
import { fileSession } from "./session.ts";

const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}`);

test("read numbers lines, takes a range, and reads several files", async () => {
  await using session = fileSession({ "a.txt": "one\r\ntwo\r\nthree", "b.txt": "bee\n", empty: "" });
  const read = async (args) => (await session.use("read", args)).text;
  expect(await read({ path: "a.txt" })).toBe("1\tone\n2\ttwo\n3\tthree");
  expect(await read({ path: "a.txt", start_line: 2, max_lines: 1 })).toBe(
    "2\ttwo\n[Lines 2-2 of 3. Call more, or read with start_line=3]",
  );
  expect((await session.use("more")).text).toBe("==> a.txt <==\n3\tthree");
  expect(await read({ paths: ["b.txt", "c.md", "empty"] })).toBe(
    "==> b.txt <==\n1\tbee\n\n==> c.md <==\n[c.md does not exist. Find it with glob.]\n\n==> empty <==\n[empty is empty]",
  );
  expect(await read({ path: "a.txt", start_line: 4 })).toContain("has only 3 lines");
  expect(await read({})).toContain("path: required");
});

test("more pages through a long file with no line lost, and stops if the file changes", async () => {
  await using session = fileSession({ long: lines(700).join("\n") }, { contextWindow: 8192 });
  const pages = [(await session.use("read", { path: "long" })).text];
  while (pages.at(-1).endsWith("]")) {
    pages.push((await session.use("more")).text);
  }
  expect(pages.length).toBeGreaterThan(2);
  const shown = pages.flatMap((page) => page.split("\n")).filter((row) => /^\d/.test(row));
  expect(shown).toEqual(lines(700).map((line, index) => `${index + 1}\t${line}`));
  await session.use("read", { path: "long" });
  session.space.write("long", "other");
  expect((await session.use("more")).text).toContain("long has changed since you read it");
});

test("a long line is clipped, and can be read whole alone", async () => {
  const line = "😀é".repeat(1500);
  await using session = fileSession({ wide: `${line}\nnext\n` }, { contextWindow: 16384 });
  expect((await session.use("read", { path: "wide" })).text).toContain(
    "more characters]\n2\tnext\n[To see a cut line, read it alone: start_line=1, max_lines=1]",
  );
  const first = await session.use("read", { path: "wide", max_lines: 1 });
  const second = await session.use("more");
  expect([first, second].map(({ text }) => /^1\t(.*)/m.exec(text)[1]).join("")).toBe(line);
});

test("bad input gets a short result that names the cause", async () => {
  await using session = fileSession({
    "image.png": Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"),
    huge: "x".repeat(50e6),
    "src/a.ts": "",
  });
  Bun.spawnSync(["mkfifo", join(session.space.cwd, "pipe")]);
  const read = async (path) => (await session.use("read", { path })).text;
  expect(await read("image.png")).toContain("Tool error: image.png is an image");
  expect(await read("huge")).toMatch(/^1\tx{2000}\[… 49,998,000 more characters\]\n/);
  expect(await read("src")).toBe("src is a folder. It holds:\na.ts");
  expect(await read("pipe")).toContain("Tool error: pipe is a FIFO");
  expect(await read("/dev/zero")).toContain("Tool error: /dev/zero is a device");
  expect(await read("src/a.js")).toContain("Did you mean src/a.ts?");
  expect(await read("src/a.ts/b")).toContain("part of the path is a file");
  expect(await read("a\0b")).toContain("NUL");
  expect((await session.use("search", { query: "x", path: "pipe" })).text).toContain("pipe is a FIFO");
});

test("path is declared as required, and optional arguments left empty are ignored", async () => {
  await using session = fileSession({ a: "one\n" });
  const calls = [
    { path: "a", paths: [""] },
    { path: "a", paths: [], start_line: 0, max_lines: 0 },
    { path: "", paths: ["a"] },
    { path: null, paths: ["a"] },
  ];
  for (const args of calls) {
    expect((await session.use("read", args)).text).toBe("1\tone");
  }
  const { parameters } = session.server.requests[0].tools.find(
    (tool) => tool.function.name === "read",
  ).function;
  expect(parameters.required).toEqual(["path"]);
  expect(Object.keys(parameters.properties).slice(0, 2)).toEqual(["path", "paths"]);
  expect(parameters.properties.path).toEqual({ type: "string" });
});
