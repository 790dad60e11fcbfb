import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import iconv from "iconv-lite";
import { WITH_SESSION_NOTE } from "../support/plank.ts";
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

test("glob honours .gitignore where the pattern has a wildcard", async () => {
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
  expect(await names("*.log")).toEqual([
    "No files match.",
    "[Skipped: run.log (ignored), src/trace.log (ignored), dist/ (ignored)]",
  ]);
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
  expect(await search({ query: "th.*e", regex: false })).toStartWith(
    "No matches.\n[Skipped: dist/ (ignored)",
  );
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
  expect(flood).toMatch(
    /^many\/a.txt:1:flood\n[^[]*\[.*At least 1,000 matching lines in 1 file: many\/a.txt \(1000\+\)/,
  );
  expect(flood.length).toBeLessThan(3 * 1024);
  expect((await session.use("search", { query: "early" })).text).toBe(
    "mixed/a.txt:1:early\nmixed/b.txt:1:early",
  );
});

/** The texts of several calls to one tool, made in one turn. */
async function answers(session, name, inputs) {
  const results = await session.turn({ calls: inputs.map((input) => ({ name, arguments: input })) });
  return results.map(({ text }) => text);
}

function track(cwd, ...paths) {
  for (const args of [
    ["init", "-q"],
    ["add", "-f", ...paths],
  ]) {
    expect(Bun.spawnSync(["git", ...args], { cwd }).exitCode).toBe(0);
  }
}

test("in a repository, the tools find what git does, and the opening note spells its names", async () => {
  await using session = fileSession(
    {
      "../.gitignore": "*\n",
      ".gitignore": "gen/\n*.lock\n",
      "a.ts": "needle\n",
      "gen/kept.ts": "needle\n",
      "gen/loose.ts": "needle\n",
      "app.lock": "needle\n",
      "other.lock": "needle\n",
      "说明.md": "",
    },
    { env: WITH_SESSION_NOTE },
  );
  track(session.space.cwd, "gen/kept.ts", "app.lock");
  const byGit = Bun.spawnSync(["git", "grep", "-n", "needle"], { cwd: session.space.cwd }).stdout.toString();
  expect(await answers(session, "search", [{ query: "needle" }])).toEqual([`a.ts:1:needle\n${byGit.trim()}`]);
  expect(await answers(session, "glob", [{ pattern: "*.ts" }])).toEqual(["a.ts\ngen/kept.ts"]);
  expect(await answers(session, "list", [{}])).toEqual([
    ".gitignore\na.ts\napp.lock\ngen/\n说明.md\n[1 ignored]",
  ]);
  expect(JSON.stringify(session.server.requests[0].messages)).toContain("?? 说明.md");
});

test("what a call names is looked into, and an empty result names what was skipped", async () => {
  await using session = fileSession(
    {
      "../.gitignore": "*\n",
      ".gitignore": "dist/\n*.log\n",
      ".env": "needle\n",
      ".venv/.gitignore": "*\n",
      ".venv/lib/site.py": "needle\n",
      "app/(shop)/[id]/page.tsx": "page\n",
      "{{name}}/setup.py": "",
      "dist/out.js": "needle\n",
      "packages/a/dist/a.js": "needle\n",
      "run.log": "needle\n",
      "nul.ts": 'const separator = "\0";\nneedle(1);\n',
      "logo.png": "\0\0\0\0needle",
      "../library/shared.ts": "needle\n",
      "../library/.env": "needle\n",
      "../closed/plan.ts": "needle\n",
    },
    { settings: { permissions: { deny: ["read(**/closed/**)"] } } },
  );
  const { cwd } = session.space;
  symlinkSync("../library", join(cwd, "shared"));
  symlinkSync("../closed", join(cwd, "private"));
  symlinkSync(".", join(cwd, "../library/shared"));
  const globs = {
    "app/(shop)/[id]/page.tsx": "app/(shop)/[id]/page.tsx",
    "**/[id]/*.[jt]sx": "app/(shop)/[id]/page.tsx",
    "{{name}}/*.{py,md}": "{{name}}/setup.py",
    "dist/*.js": "dist/out.js",
    "**/dist/*.js": "dist/out.js\npackages/a/dist/a.js",
    "run.log": "run.log",
    "**/shared/*.ts": "shared/shared.ts",
    "*.tsx, *.png": "app/(shop)/[id]/page.tsx\nlogo.png",
    "./app": "No files match.\n[The pattern is a folder. Add /** for its files]",
    "./*.log": "No files match.\n[Skipped: run.log (ignored)]",
    "packages/*/*/*.js": "No files match.\n[Skipped: packages/a/dist/ (ignored)]",
    "./sh*/*.ts": "No files match.\n[Skipped: shared/ (link)]",
  };
  const patterns = Object.keys(globs).map((pattern) => ({ pattern }));
  expect(await answers(session, "glob", patterns)).toEqual(Object.values(globs));
  const nul = "nul.ts:2:needle(1);";
  const asGrep = `app/(shop)/[id]/page.tsx:1:page\n${nul}\n[query was taken as a grep pattern]`;
  const searches = [
    [{}, nul],
    [{ path: "nul.ts" }, nul],
    [{ glob: `${cwd}/dist/*.js` }, "dist/out.js:1:needle"],
    [{ glob: "shared/*" }, "shared/shared.ts:1:needle"],
    [{ path: ".venv" }, ".venv/lib/site.py:1:needle"],
    [{ query: "page\\|needle(" }, asGrep],
    [{ query: "page\\|needle\\(", regex: true }, asGrep],
    [{ glob: "./*.png" }, "No matches.\n[Skipped: logo.png (binary)]"],
    [{ glob: "./*.go" }, "No matches.\n[glob fits no file]"],
    [{ glob: "./.env" }, "No matches.\n[glob fits only protected files, which are searched only as path]"],
    [{ glob: "private/*" }, expect.stringMatching(/^No matches\./)],
  ];
  const queries = searches.map(([input]) => ({ query: "needle", ...input }));
  expect(await answers(session, "search", queries)).toEqual(searches.map(([, text]) => text));
  expect(await answers(session, "list", [{ path: ".venv" }])).toEqual([
    ".gitignore\nlib/\n[All of these are ignored]",
  ]);
});

test("a search with hundreds of hits gives counts by file, and lines from each", async () => {
  await using session = fileSession({
    "a.ts": "hit\n".repeat(300),
    "b.ts": "hit\n".repeat(400),
    "z.ts": "hit\n",
  });
  const rows = (await session.use("search", { query: "hit" })).text.split("\n");
  expect(rows).toHaveLength(22);
  expect(rows).toContain("z.ts:1:hit");
  expect(rows.at(-1)).toContain("701 matching lines in 3 files: b.ts (400), a.ts (300), z.ts (1).");
});

test("a name, a line or a folder is found as the model was shown it, however it is stored", async () => {
  const japanese = "テストは必ず実行してから報告すること";
  await using session = fileSession({
    "cafe\u0301.md": "",
    "western.txt": Buffer.from("un café\n", "latin1"),
    "japanese.txt": iconv.encode(`${japanese}\n`, "shift_jis"),
    "wide.txt": Buffer.from("wide text\n", "utf16le"),
    "a.ipynb": JSON.stringify('load("a.csv")'),
  });
  track(session.space.cwd, "wide.txt");
  expect(await answers(session, "glob", [{ pattern: "caf\u00e9.*" }, { pattern: ".git/HEA*" }])).toEqual([
    "cafe\u0301.md",
    ".git/HEAD",
  ]);
  const searches = [
    [{ query: "café", path: "western.txt" }, "western.txt:1:un café"],
    [{ query: "実行", path: "japanese.txt" }, `japanese.txt:1:${japanese}`],
    [{ query: "text", path: "wide.txt" }, "wide.txt:1:wide text"],
    [{ query: 'load("a.csv")' }, expect.stringMatching(/^a.ipynb:1:.*\n.*JSON's escapes/)],
  ];
  const queries = searches.map(([input]) => input);
  expect(await answers(session, "search", queries)).toEqual(searches.map(([, text]) => text));
});
