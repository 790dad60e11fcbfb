import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileSession } from "./session.ts";

const project = {
  ".gitignore": "dist/\n*.log\n",
  ".github/ci.yml": "needle: ci\n",
  ".git/HEAD": "needle\n",
  "dist/out.ts": "needle\n",
  "run.log": "needle\n",
  "src/a.ts": "one\nconst needle = f(1);\nthree\n",
  "src/deep/b.ts": "Needle\r\nend\r\n",
  "src/trace.log": "needle\n",
  "notes.md": "--version\n",
};

test("list shows one level, honours .gitignore, and includes empty folders and links", async () => {
  await using session = fileSession(project);
  mkdirSync(join(session.space.cwd, "empty"));
  symlinkSync("notes.md", join(session.space.cwd, "link.md"));
  const text = async (path) => (await session.use("list", { path })).text;
  expect(await text()).toBe(".github/\n.gitignore\nempty/\nlink.md\nnotes.md\nsrc/\n[2 ignored]");
  expect(await text("src")).toBe("a.ts\ndeep/\n[1 ignored]");
  expect(await text("dist")).toBe("out.ts");
  expect(await text("empty")).toBe("[The folder is empty]");
  expect(await text("scr")).toBe("Tool error: scr does not exist. Did you mean src?");
});

test("glob honours .gitignore whatever the pattern", async () => {
  await using session = fileSession(project);
  const names = async (pattern, path) => (await session.use("glob", { pattern, path })).text.split("\n");
  expect(await names("*.ts")).toEqual(["src/a.ts", "src/deep/b.ts"]);
  expect(await names("src/*.{ts,log}")).toEqual(["src/a.ts"]);
  expect(await names("**/*")).toEqual([
    ".github/ci.yml",
    ".gitignore",
    "notes.md",
    "src/a.ts",
    "src/deep/b.ts",
  ]);
  expect(await names("deep/*", "src")).toEqual(["src/deep/b.ts"]);
  expect(await names("src/deep/*", "src")).toEqual(["src/deep/b.ts"]);
  expect(await names(`${session.space.cwd}/src/*.ts`)).toEqual(["src/a.ts"]);
  expect(await names("../*.md", "src")).toEqual(["notes.md"]);
  expect(await names("*.log")).toEqual(["No files match."]);
});

test("search takes literals, patterns, case, globs and context", async () => {
  await using session = fileSession(project);
  const search = async (args) => (await session.use("search", args)).text;
  expect(await search({ query: "needle" })).toBe(
    ".github/ci.yml:1:needle: ci\nsrc/a.ts:2:const needle = f(1);\nsrc/deep/b.ts:1:Needle",
  );
  expect(await search({ query: "Needle" })).toBe("src/deep/b.ts:1:Needle");
  expect(await search({ query: "END", case_sensitive: false })).toBe("src/deep/b.ts:2:end");
  expect(await search({ query: "needle", case_sensitive: true, glob: "*.{ts,log}" })).toBe(
    "src/a.ts:2:const needle = f(1);",
  );
  expect(await search({ query: "needle", glob: "!*.ts" })).toBe(".github/ci.yml:1:needle: ci");
  expect(await search({ query: "f(1", context: 1 })).toBe(
    "src/a.ts-1-one\nsrc/a.ts:2:const needle = f(1);\nsrc/a.ts-3-three",
  );
  expect(await search({ query: "Needle\nend" })).toBe("src/deep/b.ts:1:Needle\nsrc/deep/b.ts:2:end");
  expect(await search({ query: "^end$", regex: true })).toBe("src/deep/b.ts:2:end");
  expect(await search({ query: "th.*e" })).toBe("src/a.ts:3:three\n[query was taken as a regex]");
  expect(await search({ query: "th.*e", regex: false })).toBe("No matches.");
  expect(await search({ query: "f(1", regex: true })).toContain("not a valid regex: unclosed group");
  expect(await search({ query: "--version" })).toBe("notes.md:1:--version");
  expect(await search({ query: "needle", path: "run.log" })).toBe("run.log:1:needle");
});

test("search bounds a 50 MB line, a flood of matches and a file that turns binary", async () => {
  await using session = fileSession(
    {
      "huge.txt": `${"x".repeat(50e6)}needle`,
      "wide.txt": `${"é".repeat(900)}needle${"y".repeat(900)}\n`,
      "many/a.txt": "flood\n".repeat(100_000),
      "mixed/a.txt": `early\n${"filler\n".repeat(30_000)}\0`,
      "mixed/b.txt": `early\n${"filler\n".repeat(30_000)}\0`,
    },
    { contextWindow: 8192 },
  );
  session.space.write("binary", "a\0\0\0early");
  expect((await session.use("search", { query: "early", path: "binary" })).text).toContain("is binary");
  const [huge, wide] = (await session.use("search", { query: "needle" })).text.split("\n");
  expect(huge).toMatch(/^huge.txt:1:x{120}… \[match at byte 50000001 of the line\]$/);
  expect(wide).toMatch(/^wide.txt:1:…é{80}needley+…$/);
  const flood = (await session.use("search", { query: "flood" })).text;
  expect(flood).toMatch(/^many\/a.txt:1:flood\n[^[]*\[At least [\d,]+ more matching lines in 1 file\./);
  expect(flood.length).toBeLessThan(3 * 1024);
  expect((await session.use("search", { query: "early" })).text).toBe(
    "mixed/a.txt:1:early\nmixed/b.txt:1:early",
  );
});
