import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "bun:test";
import { introducedFault } from "../../src/features/syntax-errors/review.ts";
import { play, textOf, textsOf } from "../planning/support.ts";
import { team } from "../subagents/support.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { SAMPLES } from "./samples.ts";

const shared = workspace();
afterAll(() => shared[Symbol.dispose]());

async function blame(path, before, after) {
  const fault = await introducedFault(shared.home, path, before, after);
  return fault && `${after.slice(0, fault.offset).split("\n").length}: ${fault.message}`;
}

test.each([
  ["a.py", "def f():\nreturn 1\n", "1: expected an indented block after this line"],
  ["a.py", "def f():\n    a = 1\n      b = 2\n", "3: unexpected indent (6, but the statement above has 4)"],
  ["a.py", "def f():\n    a = 1\n  b = 2\n", "3: an indent of 2 matches no outer block (0, 4)"],
  ["a.py", "if a:\n    b\n\tc\n", "3: tabs and spaces are mixed in the indentation"],
  ["a.py", "if a:\n    b\n    else:\n        c\n", '3: "else" is not in line with its "if"'],
  ["a.py", "try:\n    a\nb\n", '1: "try" has no "except" or "finally" in line with it'],
  ["a.py", "def f():\n    a = 1\nreturn a\n", '3: "return" is outside a function'],
  ["a.py", "def f()\n    pass\n", '1: missing ":"'],
  ["a.py", "a = f(1\nb = 2\n", '1: "(" is never closed'],
  ["a.py", "a = 'one\n", "1: this string is never closed"],
  ["a.py", "a = 1\nb = = 2\n", "2: invalid syntax"],
  ["a.ts", "function f() {\n  if (a) {\n    g();\n}\nfunction h() {\n}\n", '2: "{" is never closed'],
  ["a.ts", 'const é = "😀😀😀😀";\nlet a = ;\n', "2: Unexpected ;"],
  ["a.js", "let a;\nlet a;\n", '2: "a" has already been declared'],
  ["a.c", "int f() {\n  if (a) {\n    g();\n  }\n  }\n  h();\n}\n", '5: unmatched "}"'],
  ["a.c", "int f() {\n  int a = 1\n  return a;\n}\n", '2: missing ";"'],
  ["a.c", "int a;\n/* one\nint b;\n", "2: this comment is never closed"],
  ["a.cpp", 'R"('.repeat(3), "1: this string is never closed"],
  ["a.py", 'a = 1\n"""one\n', "2: this string is never closed"],
  ["a.go", "package a\nfunc f() {\n\tg(1\n}\n", '3: "(" is never closed'],
  ["a.rs", "fn f() {\n  let a = 1\n  let b = 2;\n}\n", '2: missing ";"'],
  ["a.go", "package a\nvar p = new(1)\nvar q = = 2\n", "3: invalid syntax"],
  ["a.py", "def f[T=int](): pass\nb = = 2\n", "2: invalid syntax"],
  ["a.js", "let a = 1;\nlet b = @;\n", expect.stringMatching(/^2: /)],
  ["a.json", '{\n"a": 1\n"b": 2}', "3: comma expected"],
])("%s: %j is reported", async (path, text, expected) => {
  expect(await blame(path, "", text)).toEqual(expected);
});

test.each([
  [
    "a.py",
    'def f():\n    a = (1 +\n2)  # (\n    b = """\nx:\n""" \\\n  "y"\n    if a: return {1:\n 2}\n    else: pass\n',
  ],
  ["a.py", 'match = 1\nmatch a:\n    case 1:\n        b = f"{c["("]}"\n'],
  [
    "a.c",
    "API int f(void) NOTHROW {\n  each(a, b)\n    g('{');\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n}\n",
  ],
  ["a.cpp", 'auto a = R"x(")x";\nint b = 1\'000;\n#if 0\ndon\'t {\n#endif\n'],
  ["a.js", "#!/usr/bin/env node\nreturn <p>it's</p>;\n"],
  ["a.d.ts", "export const a: number;\nexport namespace b {\n  export { a };\n}\n"],
  ["a.cs", "class A {\n  int[] a = [];\n#if X\n  void f() {\n#else\n  void g() {\n#endif\n  }\n}\n"],
  ["a.rs", 'unsafe extern "C" { pub safe fn f(); }'],
  ["a.c", "#define A do { /* a\n b */ \\\n } while (0)\n#define B { /* a \\\n b */ \\\n }\n"],
  [
    "a.go",
    "package a\nvar a = f(new(1), new(g(x)), new([]int), new([]int{1}), new(T[[]int]), new(struct{}))",
  ],
  ["a.go", "package a\nfunc (s *S) M[T any](x T) {}"],
  ["a.py", "lazy import a\ndef f[T=int](): return *[1], 2\nclass A[\n  T = list[int],\n]: pass\n"],
  ["a.rs", 'fn f() { let S { #[cfg(a)] b, .. } = try!(c); }\nunsafe extern "C" { unsafe static A: u8; }'],
  ["A.java", "import module a.b;\nclass A { A() { f(); this(1); } }"],
  ["A.java", "class A { void f() { switch (o) { case B _, C _ -> {} case D.E(int x) -> {} } } }"],
  ["a.cs", "class A<T> where T : allows ref struct { void f(params List<int> a) { b?.c = [[], []]; } }"],
  ["a.cs", "static class A { extension(string s) { public int B => 1; } }"],
  ["a.php", "<?php class A { function __construct(public private(set) int $a) { (void) clone($b, []); } }"],
  ["a.js", "@sealed export class A {}"],
  ["a.js", "(".repeat(50_000) + ")".repeat(50_000)],
  ["tsconfig.json", '{ // why\n"a": 1, }'],
  ...Object.entries(SAMPLES).map(([path, [text]]) => [path, text]),
])("good code in %s passes (%#)", async (path, text) => {
  expect(await blame(path, "", text)).toBeUndefined();
});

test("an old error is not blamed wherever it moves, and a new one beside it is", async () => {
  const old = "a = 1\nb = 2\nc = 3\nd = 4\ne = = 5\n";
  expect(await blame("a.py", old, `import os\n\n${old}`)).toBeUndefined();
  expect(await blame("a.py", old, old.replace("5", "6"))).toBeUndefined();
  expect(await blame("a.py", old, old.replace("b", "  b"))).toStartWith("2: unexpected indent");
  const two = "let a = ;\nf();\ng();\nh();\nlet b = ;\n";
  expect(await blame("a.js", two, two.replace("a = ", "a = 1"))).toBeUndefined();
});

test("edit, write and apply_patch report what they break, until it is mended", async () => {
  using space = workspace({
    "a.py": "\uFEFFdef f():\r\n    a = 1\r\n    return a\r\n",
    "old.py": "a = = 1\nb = 1\n",
  });
  space.settings({ tools: { applyPatch: true } });
  const patch = (body) => call("apply_patch", { patch: `*** Begin Patch\n${body}\n*** End Patch` });
  const { results } = await play(space, [
    call("edit", { path: "a.py", old: "    return", new: "      return" }),
    call("edit", { path: "a.py", old: "a = 1", new: "a = 2" }),
    call("edit", { path: "a.py", old: "      return", new: "    return" }),
    call("write", { path: "b.json", content: "[1,]" }),
    patch("*** Add File: c.ts\n+f(1;"),
    patch("*** Update File: old.py\n*** Move to: new.py\n@@\n-b = 1\n+b = 2"),
    "Done.",
  ]);
  const indent = "a syntax error at a.py:3:7: unexpected indent (6, but the statement above has 4)";
  expect(
    textsOf(results).map((text) => text.split("\n").filter((line) => !/^(Upd|Cre|Del|\d+\t)/.test(line))),
  ).toEqual([
    [`This left ${indent}`, "      return a"],
    [`There is still ${indent}`, "      return a"],
    [],
    ["This left a syntax error at b.json:1:4: value expected", "[1,]"],
    ['This left a syntax error at c.ts:1:2: "(" is never closed', "f(1;"],
    [],
  ]);
  expect(results.every(({ ok }) => ok)).toBe(true);
});

test("with the setting off, or in an unknown language, nothing is said or unpacked", async () => {
  for (const [path, syntaxCheck] of [
    ["a.py", false],
    ["a.txt", true],
  ]) {
    using space = workspace();
    space.settings({ tools: { syntaxCheck } });
    const { results } = await play(space, [call("write", { path, content: "f(\n" }), "Done."]);
    expect(textsOf(results)).toEqual([`Created ${path} (+1 -0).`]);
    const native = join(space.home, "native");
    expect(existsSync(native) ? readdirSync(native).join() : "").not.toContain("syntax");
  }
});

test("the setting takes effect at once", async () => {
  using space = workspace();
  const script = [call("write", { path: "a.json", content: "[" }), "Done."];
  const { results, events } = await play(space, script, ["/config tools.syntaxCheck false", "go"]);
  expect(textsOf(results)).toEqual(["Created a.json (+1 -0)."]);
  expect(JSON.stringify(events)).not.toContain("new session");
});

test("a subagent is told too", async () => {
  using rig = team({
    main: [call("agent", { name: "edit", task: "ALPHA" })],
    ALPHA: [call("write", { path: "a.js", content: "let a = ;\n" })],
  });
  await rig.run();
  expect(textOf(rig.seen.ALPHA[1])).toContain("syntax error at a.js:1:9");
});

test("an error that spans sound lines is placed on the changed one", async () => {
  const [head, tail] = [
    "from stats import mean, spread\n\n",
    'assert mean([2]) == 2, f"gave {mean([2])}"\nprint("ok")\n',
  ];
  const after = `${head}assert mean([2, 4, 9]) == 5${tail}`;
  expect(await blame("a.py", `${head}assert spread([2]) == 0\n${tail}`, after)).toBe("3: invalid syntax");
});

test("a run of type arguments that would stall the parser is not judged", async () => {
  expect(await blame("a.ts", "", "a<".repeat(20_000))).toBeUndefined();
  expect(await blame("a.ts", "", "a<".repeat(20))).toStartWith("1: ");
});
