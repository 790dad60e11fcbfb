import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { locateDifference } from "../../src/features/files/match/difference.ts";
import { locate } from "../../src/features/files/match/locate.ts";
import { nearestLines } from "../../src/features/files/match/nearest.ts";
import { locateWords } from "../../src/features/files/match/words.ts";

/** The edited text, or how many places match if that is not one. */
function edit(text, old, replacement) {
  const { splices } = locate(text, { old, new: replacement }, false);
  const [only] = splices;
  return splices.length === 1 ? text.slice(0, only.start) + only.text + text.slice(only.end) : splices.length;
}

/** The edited text, or undefined if the edit is refused. */
function editWords(text, old, replacement) {
  const splice = locateWords(text, { old, new: replacement });
  return splice && text.slice(0, splice.start) + splice.text + text.slice(splice.end);
}

const python = "class A:\n    def f(self):\n        a = 1\n        return a\n";

test.each([
  [
    "tabs for spaces",
    "if x {\n\tgo()\n}\n",
    "if x {\n    go()\n}",
    "if x {\n    if y {\n        go()\n    }\n}",
    "if x {\n\tif y {\n\t\tgo()\n\t}\n}\n",
  ],
  [
    "spaces for tabs",
    "a:\n  b:\n    c\n",
    "\tb:\n\t\tc",
    "\tb:\n\t\tc:\n\t\t\td",
    "a:\n  b:\n    c:\n      d\n",
  ],
  [
    "a block shifted left",
    python,
    "a = 1\nreturn a",
    "if b:\n    a = 2\nreturn a",
    "class A:\n    def f(self):\n        if b:\n            a = 2\n        return a\n",
  ],
  [
    "a narrower step",
    python,
    "def f(self):\n  a = 1",
    "def f(self):\n  if b:\n    a = 1",
    "class A:\n    def f(self):\n        if b:\n            a = 1\n        return a\n",
  ],
  [
    "a bare first line",
    "  a  = 1\n  b = 2\n",
    "a = 1\n  b = 2",
    "a = 3\n  b = 4\n  c = 5",
    "  a = 3\n  b = 4\n  c = 5\n",
  ],
  [
    "a line that moves out",
    python,
    "\t\treturn a",
    "\t\treturn a\n\tdef g(self):\n\t\tpass",
    `${python}    def g(self):\n        pass\n`,
  ],
  [
    "a block comment",
    "{\n\tf();\n}",
    "    f();",
    "    /*\n     * Why.\n     */\n    f();",
    "{\n\t/*\n\t * Why.\n\t */\n\tf();\n}",
  ],
  ["trailing spaces on kept lines", "a  \nb \nc\n", "a\nb\nc", "a\nb\nd", "a  \nb \nd\n"],
  ["curly quotes on kept lines", "a = “x”\nb = 1\n", 'a = "x"\nb = 1', 'a = "x"\nb = 2', "a = “x”\nb = 2\n"],
  ["the other kind of quotes", "f('x', 1)\n", 'f("x", 1)', 'f("y", 1)', 'f("y", 1)\n'],
  ["spacing in a line", "keep; f(a,b); keep\n", "f( a, b )", "g(a)", "keep; g(a); keep\n"],
  ["a missed blank line", "a\n\nb\nc\n", "a\nb\nc", "a\nb\nd", "a\n\nb\nd\n"],
  ["a missed blank line before a changed one", "a\n\nb\n", "a\nb", "a\nc", "a\n\nc\n"],
  ["a deleted line", "a\n\tb \nc\n", "    b\n", "", "a\nc\n"],
  ["a final break that the file lacks", "a\nb", "b\n", "c\n", "a\nc"],
  ["a leading break", "a\n\tb\n", "\n  b", "", "a\n"],
  [
    "line numbers from read",
    python,
    "3\t        a = 1\n4\t        return a",
    "3\t        a = 2\n4\t        return a",
    python.replace("1", "2"),
  ],
  ["line numbers on old alone", "a\n\nb\n", "1\ta\n2\t\n3\tb", "c", "c\n"],
  ["numbers that are data", "1\tone\n2\ttwo\n", "2\ttwo", "3\tthree", "1\tone\n3\tthree\n"],
])("forgives %s", (_name, text, old, replacement, expected) => {
  expect(edit(text, old, replacement)).toBe(expected);
});

test.each([
  ["two loose matches", "\ta = 1\n\t\ta = 1\n", "a  = 1", 2],
  ["overlapping matches", "aaa", "aa", 2],
  ["part of a word", "max  = 10\n", "x = 1", 0],
  ["joined words", "return x\n", "returnx", 0],
  ["half of a quoted string", "x = 'a b'\n", 'x = "a', 0],
  ["a wrong number in data", "4\tfour\n", "5\tfour", 0],
  ["a line that goes on", "a  b c\n", "a b\n", 0],
  ["white space alone", "a\tb", "  ", 0],
])("refuses %s", (_name, text, old, matches) => {
  expect(edit(text, old, "new")).toBe(matches);
});

test.each([
  [
    "a body",
    "f(a) {\n  return a + b;\n}\n",
    "f(a) { return a + b; }",
    "f(a) { return a - b; }",
    "f(a) {\n  return a - b;\n}\n",
  ],
  ["no spaces", '{\n  "n": 2\n}', '{"n": 2}', '{"n": 50}', '{\n  "n": 50\n}'],
  ["a key with no quotes", '{\n  "n": 2,\n  "m": 2\n}', "n: 2", "n: 5", '{\n  "n": 5,\n  "m": 2\n}'],
  ["a value with no quotes", '"v": "1.0.1",', "v: 1.0.1", "v: 1.0.2", '"v": "1.0.2",'],
  ["added semicolons", "a = 1\nb = 2\n", "a = 1; b = 2;", "a = 1; b = 3;", "a = 1\nb = 3\n"],
  ["a change on each line", "f(a,\n  b)", "f(a, b)", "f(c, d + 1)", "f(c,\n  d + 1)"],
  ["a change across the break", "f(a,\n  b)", "f(a, b)", "f(c)", undefined],
  ["an insertion, which could go on either line", "a();\nb();", "a(); b();", "a(); c(); b();", undefined],
  ["a new line, which has no known depth", "f {\n  a\n}", "f { a }", "f { b\nc }", undefined],
  ["quotes that may be there already", '"n": "a"', "n: a", 'n: "b"', undefined],
  ["words that would run together", "f(\na+b)", "f(a + b)", "f(a or b)", undefined],
  ["two places", "{\n a\n}\n{\n a\n}", "{ a }", "{ b }", undefined],
  ["two places that overlap", "0,\n0,\n0,\n", "0, 0,", "0, 1,", undefined],
  ["a change to the break itself", "if a:\n    b\n", "if a: b", "if a:c", undefined],
  ["a near miss", `${"v;\n  ".repeat(60)}end`, `${"v; ".repeat(60)}x`, `${"v; ".repeat(60)}y`, undefined],
  ["part of a word", "max {\n a\n}", "x { a }", "x { b }", undefined],
  [
    "a call around a word",
    "f(a) {\n  return x;\n}",
    "f(a) { return x; }",
    "f(a) { return g(x); }",
    "f(a) {\n  return g(x);\n}",
  ],
  [
    "a semicolon at the end",
    "f = () => {\n  a + 1;\n}\n",
    "f = () => { a + 1; }",
    "f = () => { a; };",
    "f = () => {\n  a;\n};\n",
  ],
  ["a statement that goes on", "t = 30 * 1000;", "t = 30;", "t = 60000;", undefined],
  ["a name that goes on", "return user.name;", "return user;", "return null;", undefined],
  ["a string that goes on", '"v": "1.2.3"', '"v": "1.2"', '"v": "2.0"', undefined],
  ["a string that goes on, with no quotes", '"v": "1.2.3"', "v: 1.2", "v: 2.0", undefined],
  ["a string that is code", 'import debug from "x"', '"debug"', '"warn"', undefined],
  ["code that is a string", 'if x == "1":', "if x == 1:", "if x == True:", undefined],
  ["a template that is none", "m = 'Hi, you';", "m = `Hi, you`;", "m = `Hi, ${name}`;", undefined],
  [
    "an insertion beside a change",
    "use a\nuse b\nx = 1",
    "use a use b x = 1",
    "use a use c use b x = 2",
    undefined,
  ],
  ["nothing but marks", "a;;", "'", "b", undefined],
])("the right words in another layout: %s", (_name, text, old, replacement, result) => {
  expect(editWords(text, old, replacement)).toBe(result);
});

test("an edit of lines that were run together keeps the layout", async () => {
  const gaps = fc.array(fc.constantFrom(" ", "\n", "\n\t", " \n  ", ";\n"), {
    minLength: 1,
    maxLength: 8,
  });
  const property = fc.property(gaps, fc.nat(), (layout, place) => {
    const words = [...layout, ""].map((_, index) => `w${index}*`);
    const changed = words.with(place % words.length, "other*");
    const spell = (each) => each.map((word, index) => word + (layout[index] ?? "")).join("");
    expect(editWords(spell(words), words.join(" "), changed.join(" "))).toBe(spell(changed));
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

test("an edit by words is refused, or gives the words of new and leaves the other lines alone", async () => {
  const some = (...choices) => fc.constantFrom(...choices);
  const word = some("a", "b", "c", "(", "+");
  const piece = fc.record({
    word,
    inFile: some(" ", "\n", '" ', ";\n"),
    changed: fc.option(word, { freq: 2 }),
  });
  let applied = 0;
  const property = fc.property(fc.array(piece, { minLength: 2, maxLength: 7 }), (pieces) => {
    const text = `first\n${pieces.map((each) => each.word + each.inFile).join("")}\nlast`;
    const fresh = pieces.map((each) => each.changed ?? each.word).join(" ");
    const result = editWords(text, pieces.map((each) => each.word).join(" "), fresh);
    if (result !== undefined) {
      applied += 1;
      expect(result.match(/\w+|[(+]/g).join(" ")).toBe(`first ${fresh} last`);
      expect(result.match(/[\n";]/g)).toEqual(text.match(/[\n";]/g));
    }
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
  expect(applied).toBeGreaterThan(100);
});

test("an edit in another indentation style gives what the same edit in the file's style gives", async () => {
  const style = fc.constantFrom("\t", "  ", "    ");
  const depths = fc.array(fc.integer({ min: -1, max: 1 }), { minLength: 1, maxLength: 8 }).map((steps) => {
    let depth = 1;
    return [0, 1, ...steps.map((step) => (depth = Math.max(0, depth + step)))];
  });
  const property = fc.property(style, style, depths, fc.nat(), (actual, written, levels, place) => {
    const rows = levels.map((depth, index) => ({ depth, text: `line${index}()` }));
    const at = place % rows.length;
    const changed = rows.toSpliced(at + 1, 0, { depth: rows[at].depth + 1, text: "added()" });
    const spell = (lines, unit) => lines.map(({ depth, text }) => unit.repeat(depth) + text).join("\n");
    expect(edit(spell(rows, actual), spell(rows, written), spell(changed, written))).toBe(
      spell(changed, actual),
    );
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

test("a loose edit changes nothing visible but old into new", async () => {
  const text = fc
    .array(fc.constantFrom("a", "b", "(", "*", "\\", "😀", " ", "\t", "\n", "\n  "))
    .map((parts) => parts.join(""));
  const visible = (value) => value.replace(/\s/g, "");
  const property = fc.property(text, text, text, text, (head, old, replacement, tail) => {
    const file = `${head};[${old.replaceAll(" ", "\t")}];${tail}`;
    const result = edit(file, ` [${old}]`, replacement);
    expect(visible(result)).toBe(visible(`${head};${replacement};${tail}`));
    expect([result.startsWith(`${head};`), result.endsWith(`;${tail}`)]).toEqual([true, true]);
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
});

function halfway(text, old, replacement) {
  const splice = locateDifference(text, { old, new: replacement });
  return splice && text.slice(0, splice.start) + splice.text + text.slice(splice.end);
}

const sums =
  'def add(a, b):\n    """Adds."""\n    c = a\n    # Why.\n    return c - b\n\ndef mul(a, b):\n    return a * b\n';

test.each([
  ["a docstring left out", "def add(a, b):\n    c = a", "def add(a, b):\n    c = +a", ["c = a", "c = +a"]],
  [
    "another indentation",
    "def add(a, b):\n\tc = a",
    "def add(a, b):\n\tif a:\n\t\tc = a",
    ["c = a", "if a:\n        c = a"],
  ],
  [
    "a comment made up",
    "def add(a, b):\n    # Sum\n    c = a",
    "def add(a, b):\n    # Sum\n    c = 0",
    ["c = a", "c = 0"],
  ],
  [
    "a line deleted",
    "def add(a, b):\n    c = a\n    return c - b",
    "def add(a, b):\n    return c - b",
    ["    c = a\n", ""],
  ],
  [
    "two changes",
    "def add(a, b):\n    c = a\n    return c - b",
    "def sum(a, b):\n    c = a\n    return c + b",
    [/add([^]*)-/, "sum$1+"],
  ],
])("the difference is applied with %s", (_name, old, replacement, change) => {
  expect(halfway(sums, old, replacement)).toBe(sums.replace(...change));
});

test.each([
  ["an insertion", "def add(a, b):\n    c = a", "def add(a, b):\n    c = a\n    d = b"],
  ["a line of the next function", "def add(a, b):\n    return a * b", "def add(a, b):\n    return a + b"],
  [
    "a function that is not there",
    "def sub(a, b):\n    c = a\n    return c - b",
    "def sub(a, b):\n    c = a\n    return 0",
  ],
  ["context that lies elsewhere", "def mul(a, b):\n    return c - b", "def mul(a, b):\n    return 0"],
  ["no context", "    c = a\n    return c - b", "    return a"],
  ["a changed line that differs", "def add(a, b):\n    c = b", "def add(a, b):\n    c = 0"],
  ["a skipped line that new adds", "def add(a, b):\n    c = a", 'def add(a, b):\n    """Adds."""\n    c = 0'],
])("no difference is applied for %s", (_name, old, replacement) => {
  expect(halfway(sums, old, replacement)).toBeUndefined();
});

test("a line that occurs twice is not chosen by wrong context", () => {
  expect(
    halfway(`${sums}    c = a\n`, "def add(a, b):\n    c = a", "def add(a, b):\n    c = 0"),
  ).toBeUndefined();
});

test("leaving context out gives what the exact edit gives, and a miss names the line that differs", async () => {
  const lines = Array.from({ length: 36 }, (_, index) => `  step_${index}(${"xyz"[index % 3]});`);
  const text = `begin {\n${lines.join("\n")}\n}\n`;
  const property = fc.property(fc.subarray(lines, { minLength: 2 }), fc.nat(), (kept, choice) => {
    const target = kept[choice % kept.length];
    const change = (each) => each.replace(target, "  other();");
    expect(halfway(text, kept.join("\n"), change(kept.join("\n")))).toBe(change(text));
    const number = lines.indexOf(target) + 2;
    const advice = nearestLines(text, change(lines.join("\n")));
    expect(advice).toContain(`${number}\t${target}\n`);
    expect(advice).toEndWith(`at line ${number}, where you have: other();]`);
  });
  await fc.assert(property, { seed: 4, numRuns: 60 });
  expect(nearestLines(text, lines.toSpliced(30, 1).join("\n"))).toEndWith("[You left out line 32]");
});
