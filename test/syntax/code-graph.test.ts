import { afterAll, expect, test } from "bun:test";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { batch, play, textOf, textsOf } from "../planning/support.ts";
import { team } from "../subagents/support.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";

async function ask(space, queries, args = []) {
  const { results } = await play(space, [batch("code_graph_query", ...queries), "Done."], ["go"], args);
  return textsOf(results);
}

/** In each, `Shape.area` calls `helper` on line 3 and is called on line 5. Line 1 or 6 only talks of it. */
const LANGUAGES = {
  "a.ts": `// area()\nfunction helper<T>() {}\nclass Shape { area() { helper<number>(); } }\nfunction main(s: Shape) {\n  s?.area();\n  return "area()" }`,
  "a.jsx": `// area()\nfunction helper() {}\nclass Shape { area() { helper(); } }\nfunction main() { const s = new Shape();\n  return <p>{s.area()}\n area()</p> }`,
  "a.py": `def helper(): "area()"\nclass Shape:\n  def area(self): helper()\ndef main(s: Shape):\n  return f"{s.area()}"\n# area()`,
  "a.go": `package a // area()\nfunc helper() {}\nfunc (s *Shape) area() { helper() }\nfunc main(s *Shape) {\n  s.area()\n  _ = "area()" }`,
  "a.rs": `// area()\nfn helper<T>() {}\nimpl Shape { fn area(&self) { helper::<u8>(); } }\nfn main(s: &Shape) {\n  println!("{}", s.area());\n  "area()"; }`,
  "A.java": `// area()\nclass Shape { void helper() {}\n  void area() { helper(); } }\nclass Main { void main(Shape s) {\n  s.area();\n  String t = "area()"; } }`,
  "a.cpp": `// area()\nvoid helper() {}\nvoid Shape::area() { helper(); }\nvoid main(Shape *s) {\n  s->area();\n  puts("area()"); }`,
  "a.cs": `// area()\nclass Shape { void helper<T>() {}\n  void area() { helper<int>(); } }\nclass Main { void main(Shape s) {\n  s?.area();\n  var t = "area()"; } }`,
  "a.rb": `class Shape # area()\n  def helper; end\n  def area() = helper()\nend; def main; s = Shape.new\n  s.area\n  "area()"; end`,
  "a.php": `<?php // area()\nfunction helper() {}\nclass Shape { function area() { helper(); } }\nfunction main(Shape $s) {\n  $s->area();\n  $area = 'area()'; }`,
};

test("every language has definitions, callers and callees, and its comments and strings are not code", async () => {
  using space = workspace(LANGUAGES);
  const paths = Object.keys(LANGUAGES);
  const relations = ["definition", "references", "callers", "callees"];
  const queries = relations.flatMap((relation) =>
    paths.map((path) => ({ symbol: "Shape.area", relation, path })),
  );
  const texts = await ask(space, queries);
  const answers = Object.groupBy(texts, (_, index) => queries[index].relation);
  for (const [index, path] of paths.entries()) {
    expect(answers.definition[index]).toStartWith(`${path}:3 method Shape.area: `);
    for (const relation of ["references", "callers"]) {
      const uses = answers[relation][index].split("\n").filter((line) => !/^(Defined|\[)/.test(line));
      expect(uses).toEqual([expect.stringMatching(new RegExp(`^${path}:5 in (Main\\.)?main: `))]);
    }
    expect(answers.callees[index]).toMatch(
      new RegExp(`calls:\n  line 3: (Shape\\.)?helper ${path}:(1|2|1-2)$`),
    );
  }
});

const project = workspace({
  "shapes.py":
    "class Square:\n    def area(self):\n        return 1\n    def twice(self):\n        return 2 * self.area()\n\nclass Disc:\n    def area(self):\n        return 3\n    def half(self):\n        return self.area() / 2\n\ndef load():\n    pass\n",
  "app/main.py":
    "from shapes import load\n\ndef main(thing):\n    load()\n    print(thing.area())\n    return load\n",
  "geo.h": "void reset(void);\n#define AGAIN() reset() /* reset() */\n",
  "geo.c": "void reset(void) {}\n",
  "notes.txt": "load",
  ".gitignore": "build/\n",
  "build/made.py": "def load(): pass\n",
  ".ssh/keys.py": "def load(): pass\n",
  "packed.js": `function load(){}${"x();".repeat(3000)}`,
});
afterAll(() => project[Symbol.dispose]());

test("uses are told apart by their class and imports, and the rest are marked, in plan mode too", async () => {
  const answers = await ask(
    project,
    [
      { symbol: "Square.area()", relation: "callers" },
      { symbol: "load", relation: "references", path: "app" },
      { symbol: "main", relation: "callees" },
      { symbol: "shapes.py", relation: "outline" },
      { symbol: "Disc", relation: "outline" },
      { symbol: "reset", relation: "callers" },
      { symbol: "Ring::half" },
    ],
    ["--plan"],
  );
  const skipped = "[Skipped 1 file too large, minified or unreadable, such as packed.js]";
  expect(answers.map((text) => text.split("\n"))).toEqual([
    [
      "Defined: shapes.py:2-3 method Square.area",
      "shapes.py:5 in Square.twice: return 2 * self.area()",
      "Matched by name alone:",
      "app/main.py:5 in main: print(thing.area())",
      "[Left out 1 use of another area]",
    ],
    [
      "Defined: shapes.py:13-14 function load",
      "app/main.py:1: from shapes import load",
      "app/main.py:4 in main: load()",
      "app/main.py:6 in main: return load",
      skipped,
    ],
    [
      "app/main.py:3-6 function main calls:",
      "  line 4: load shapes.py:13-14",
      "  line 5: Square.area shapes.py:2-3 or Disc.area shapes.py:8-9 (by name alone)",
      "  No definition found for: print",
      skipped,
    ],
    [
      "1-5 class Square",
      "  2-3 method area",
      "  4-5 method twice",
      "7-11 class Disc",
      "  8-9 method area",
      "  10-11 method half",
      "13-14 function load",
    ],
    ["shapes.py:7-11 class Disc", "  8-9 method area", "  10-11 method half"],
    [
      "Defined: geo.c:1 function reset",
      "Defined: geo.h:1 function reset (declaration)",
      "geo.h:2 in AGAIN: #define AGAIN() reset() /* reset() */",
    ],
    [
      "No half is defined in Ring. These match by name alone:",
      "shapes.py:10-11 method Disc.half: def half(self):",
    ],
  ]);
});

test("ignored, sensitive and outside files stay out, and bad input is named", async () => {
  writeFileSync(join(project.root, "outside.py"), "def load(): pass\n");
  symlinkSync(join(project.root, "outside.py"), join(project.cwd, "linked.py"));
  project.write("denied/hidden.py", "def load(): pass\n");
  project.settings({ permissions: { deny: ["read(denied/**)"] } });
  const [found, ...refused] = await ask(project, [
    { symbol: "load" },
    { symbol: "denied/hidden.py", relation: "outline" },
    { symbol: "notes.txt/", relation: "outline" },
    { symbol: "--pre=sh .*" },
    { symbol: "load", path: "absent" },
    { symbol: "absent" },
  ]);
  expect(found.match(/\S+\.py/g)).toEqual(["shapes.py"]);
  const causes = [/^Tool error/, /not a source file/, /one name/, /absent/, /^No definition of absent/];
  expect(refused).toEqual(causes.map((cause) => expect.stringMatching(cause)));
});

test("a receiver on the line above counts, and a comment's full stop does not", async () => {
  const text =
    "package a\nfunc (s S) run() {}\nfunc run() {}\nfunc f(s S) {\n s.\n  run()\n // Now s.\n run()\n}\n";
  using space = workspace({ "a.go": text });
  const [answer] = await ask(space, [{ symbol: "run", relation: "callers" }]);
  expect(answer).toEndWith("a.go:6 in f (means S.run): run()\na.go:8 in f (means run): run()");
});

test("a function passed as a value is not made to look unused, and loose spellings are taken", async () => {
  const text =
    "macro_rules! log { () => {} }\nfn calc() {}\nimpl P { fn new() {} }\nfn f() { v.map(calc); P::<u8>::new(); }\n";
  using space = workspace({ "src/a.rs": text, "b.rb": "def save; end\ndef save!; end\n" });
  const [passed, generic, macro, method, bare, ...outlines] = await ask(space, [
    { symbol: "calc", relation: "callers" },
    { symbol: "P::new", relation: "callers" },
    { symbol: "log!" },
    { symbol: "save!" },
    { symbol: "b.rb" },
    { symbol: "src/a.rs" },
    { symbol: "a.rs", relation: "outline", path: "src" },
  ]);
  expect(passed).toEndWith("No callers found.\n[Relation references shows 1 more use]");
  expect(generic).toContain("P.new\nsrc/a.rs:4 in f");
  expect(macro).toStartWith("src/a.rs:1 macro log");
  expect(method).toBe("b.rb:2 method save!: def save!; end");
  expect(bare).toEndWith("For a file, use relation outline.");
  expect(outlines).toEqual(Array(2).fill(expect.stringMatching(/^1 macro log\n2 function calc/)));
});

test("limits are stated, and an edit is seen by the next query", async () => {
  const users = Array.from({ length: 310 }, (_, index) => [`use${index}.py`, "ping()\n"]);
  using space = workspace({ ...Object.fromEntries(users), "z.py": "def ping(): pass\n" });
  const edit = call("edit", { path: "z.py", old: "def", new: "\ndef" });
  const script = [
    call("code_graph_query", { symbol: "ping", relation: "callers" }),
    edit,
    call("code_graph_query", { symbol: "ping" }),
    "Done.",
  ];
  const [callers, , definition] = textsOf((await play(space, script)).results);
  expect(callers).toStartWith("Defined: z.py:1 function ping\n");
  expect(callers).toMatch(/\[201 more lines\..*\n\[Stopped after 300 files, with 11 more to read/);
  expect(definition).toBe("z.py:2 function ping: def ping(): pass");
});

test.each(["explore", "reviewer"])("the %s profile may use it", async (name) => {
  using rig = team(
    { main: [call("agent", { name, task: "ALPHA" })], ALPHA: [call("code_graph_query", { symbol: "f" })] },
    { files: { "a.py": "def f(): pass\n" } },
  );
  await rig.run();
  expect(textOf(rig.seen.ALPHA[1])).toContain("a.py:1 function f");
});
