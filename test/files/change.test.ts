import { expect, test } from "bun:test";
import { appendFileSync, chmodSync, existsSync, linkSync, lstatSync, readFileSync } from "node:fs";
import { readdirSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { call } from "../support/scripted-server.ts";
import { fileSession } from "./session.ts";

const latin1 = (text) => Buffer.from(text, "latin1");

test("replacement text is never a pattern", async () => {
  await using session = fileSession({ once: "a TODO b", twice: "TODO\nTODO\n" });
  const text = "kill $$; echo $& $'x'";
  await session.use("edit", { path: "once", old: "TODO", new: text });
  expect(session.space.read("once")).toBe(`a ${text} b`);
  expect((await session.use("edit", { path: "twice", old: "TODO", new: text })).text).toBe(
    "Tool error: old matches 2 places in twice (lines 1, 2). Add nearby lines to old, or set all to true.",
  );
  expect((await session.use("edit", { path: "twice", old: "TODO", new: text, all: true })).text).toBe(
    "Updated twice (+2 -2). Replaced 2 matches.\n1\tkill $$; echo $& $'x'\n2\tkill $$; echo $& $'x'",
  );
  expect(session.space.read("twice")).toBe(`${text}\n${text}\n`);
});

test("new lines take the local ending", async () => {
  await using session = fileSession({ crlf: "red\r\ngreen\r\nblue", mixed: "red\ngreen\r\nblue\nend" });
  await session.use("edit", { path: "crlf", old: "green", new: "lime\nolive" });
  await session.use("edit", { path: "mixed", old: "red\ngreen\nblue", new: "red\nlime\nolive\nblue\nnavy" });
  expect(session.space.read("crlf")).toBe("red\r\nlime\r\nolive\r\nblue");
  expect(session.space.read("mixed")).toBe("red\nlime\r\nolive\r\nblue\nnavy\nend");
});

test("encodings and BOMs survive, and text that does not fit is refused", async () => {
  const contents = (number) => ({
    latin: latin1(`n=${number}\n# \xfc\n`),
    bom: Buffer.from(`\ufeffn=${number}\n# ü\n`),
    utf16: Buffer.from(`\ufeffn=${number}\r\n# ü\r\n`, "utf16le"),
    sjis: latin1(`# \x93\xfa\x96\x7b\x8c\xea \x95\x5c\x8e\xa6\nn=${number}\n`),
  });
  await using session = fileSession(contents(1));
  const bytesOf = (path) => readFileSync(join(session.space.cwd, path));
  for (const [path, expected] of Object.entries(contents(22))) {
    await session.use("edit", { path, old: "n=1", new: "n=22" });
    expect(bytesOf(path)).toEqual(expected);
  }
  expect((await session.use("read", { path: "sjis" })).text).toBe("1\t# 日本語 表示\n2\tn=22");
  expect((await session.use("edit", { path: "latin", old: "ü", new: "é→" })).text).toContain(
    'windows-1252, cannot hold "→"',
  );
  expect(bytesOf("latin")).toEqual(contents(22).latin);
  await session.turn(
    call("read", { path: "utf16" }),
    call("write", { path: "utf16", content: "n=3\n# ü\n" }),
  );
  expect(bytesOf("utf16")).toEqual(contents(3).utf16);
});

test("a loose match changes only its span, and a miss shows the nearest lines", async () => {
  await using session = fileSession({
    quotes: "a = “x” # 1–2\nb = “y”  \n",
    Makefile: "all:\n\tcc main.c\n\nclean:\n\trm -f *.o\n",
  });
  await session.use("edit", { path: "quotes", old: 'a = "x"', new: 'a = "z"' });
  expect(session.space.read("quotes")).toBe('a = "z" # 1–2\nb = “y”  \n');
  await session.use("edit", {
    path: "Makefile",
    old: "    cc main.c",
    new: "    cc -O2 main.c\n    strip a.out",
  });
  expect(session.space.read("Makefile")).toBe(
    "all:\n\tcc -O2 main.c\n\tstrip a.out\n\nclean:\n\trm -f *.o\n",
  );
  expect((await session.use("edit", { path: "Makefile", old: "rm -rf *.o", new: "true" })).text).toBe(
    "Tool error: old was not found in Makefile. Copy it exactly. The nearest lines:\n5\tclean:\n6\t\trm -f *.o",
  );
});

test("links and modes survive, and delete removes only the link", async () => {
  await using session = fileSession({ "run.sh": "echo one\n", shared: "a long first text\n" });
  const at = (path) => join(session.space.cwd, path);
  chmodSync(at("run.sh"), 0o751);
  symlinkSync("run.sh", at("link"));
  linkSync(at("shared"), at("twin"));
  await session.use("edit", { path: "link", old: "one", new: "two" });
  await session.use("edit", { path: "twin", old: "a long first", new: "short" });
  expect(lstatSync(at("link")).isSymbolicLink()).toBe(true);
  expect(lstatSync(at("run.sh")).mode & 0o777).toBe(0o751);
  expect(session.space.read("shared")).toBe("short text\n");
  await session.use("delete", { path: "link" });
  expect(readdirSync(session.space.cwd).sort()).toEqual(["run.sh", "shared", "twin"]);
  expect(session.space.read("run.sh")).toBe("echo two\n");
});

test("write makes folders, and overwrites only what the model has seen", async () => {
  await using session = fileSession({ f: "one\n" });
  const path = join(session.space.cwd, "f");
  const write = async (content) => (await session.use("write", { path: "f", content })).text;
  expect((await session.use("write", { path: "a/b/c", content: "x\r\n" })).text).toBe(
    "Created a/b/c (+1 -0).",
  );
  expect(session.space.read("a/b/c")).toBe("x\r\n");
  expect(await write("new\n")).toContain("you have not read it");
  await session.use("read", { path: "f" });
  appendFileSync(path, "outside\n");
  expect(await write("new\n")).toContain("has changed since you read it");
  await session.use("edit", { path: "f", old: "one", new: "two" });
  expect(await write("new\n")).toContain("has changed since you read it");
  expect(session.space.read("f")).toBe("two\noutside\n");
  await session.use("read", { path: "f" });
  utimesSync(path, 1, 1);
  await session.use("edit", { path: "f", old: "two", new: "three" });
  expect(await write("new\n")).toBe("Updated f (+1 -2).");
  expect(await write("newer\n")).toBe("Updated f (+1 -1).");
});

test("two edits of one file in one reply both land", async () => {
  await using session = fileSession({ f: "a\nb\n" });
  const edit = (old, text) => ({ name: "edit", arguments: { path: "f", old, new: text } });
  await session.turn({ calls: [edit("a", "1"), edit("b", "2")] });
  expect(session.space.read("f")).toBe("1\n2\n");
});

test("an omission placeholder cannot replace content", async () => {
  const original = Array.from({ length: 200 }, (_, index) => `value${index} = ${index}\n`).join("");
  await using session = fileSession({ "big.py": original });
  const content = `${original.split("\n", 5).join("\n")}\n# ...others as before\n`;
  const [, result] = await session.turn(
    call("read", { path: "big.py" }),
    call("write", { path: "big.py", content }),
  );
  expect(result.text).toContain('the placeholder "# ...others as before" would replace real content');
  expect(session.space.read("big.py")).toBe(original);
});

test("a line that read cut cannot be written back cut", async () => {
  await using session = fileSession({ wide: `${"x".repeat(5000)}\n` });
  const shown = (await session.use("read", { path: "wide" })).text.split("\n")[0].slice(2);
  const result = await session.use("write", { path: "wide", content: `${shown}\nmore\n` });
  expect(result.text).toContain('the placeholder "[… 3,000 more characters]"');
  const other = { path: "wide", content: "y".repeat(20_000) };
  expect((await session.use("write", other)).text).toContain("1 line that you have not seen");
  await session.use("read", { path: "wide", max_lines: 1 });
  expect((await session.use("write", other)).ok).toBe(true);
});

test("a flood of matches is refused", async () => {
  await using session = fileSession({ flood: "x".repeat(5e6) });
  const result = await session.use("edit", { path: "flood", old: "x", new: "y", all: true });
  expect(result.text).toContain("old matches over 100,000 places");
});

test("changes that make no sense are refused", async () => {
  await using session = fileSession({ "src/a": "text\n", binary: "a\0\0\0b" });
  const refusal = async (name, args) => (await session.use(name, args)).text;
  expect(await refusal("edit", { path: "src/a", old: "", new: "x" })).toContain("old is empty");
  expect(await refusal("edit", { path: "src/a", old: "text", new: "text" })).toContain(
    "leaves src/a as it is",
  );
  expect(await refusal("edit", { path: "binary", old: "a", new: "b" })).toContain("binary file");
  expect(await refusal("write", { path: "src", content: "x" })).toContain("src is a folder");
  expect(await refusal("write", { path: "docs/", content: "x" })).toContain("names a folder");
  expect(await refusal("write", { path: "src/a/b", content: "x" })).toContain("part of the path is a file");
  expect(await refusal("delete", { path: "src" })).toContain("src is a folder");
  expect(await refusal("delete", { path: "gone" })).toContain("gone does not exist");
  expect(existsSync(join(session.space.cwd, "docs"))).toBe(false);
});
