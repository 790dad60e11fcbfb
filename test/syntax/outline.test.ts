import { afterAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { outlinerFor } from "../../src/platform/syntax/outliner.ts";
import { withTree } from "../../src/platform/syntax/parser.ts";
import { workspace } from "../support/plank.ts";
import { SAMPLES } from "./samples.ts";

const space = workspace({});
afterAll(() => space[Symbol.dispose]());
const outline = outlinerFor(space);

function show(definitions) {
  return definitions
    .map(({ kind, name, startLine, endLine, children }) => {
      const inside = children.length > 0 ? ` [${show(children)}]` : "";
      return `${kind} ${name} ${startLine}-${endLine}${inside}`;
    })
    .join(", ");
}

test.each(Object.entries(SAMPLES))(
  "%s is outlined, with CRLF and a BOM too",
  async (path, [text, expected]) => {
    expect(show(await outline(path, text))).toBe(expected);
    expect(show(await outline(path, `\uFEFF${text.replaceAll("\n", "\r\n")}`))).toBe(expected);
  },
);

test("text outside ASCII moves no line and cuts no name", async () => {
  const text = `x = "${"😀".repeat(9000)}é"\ndef größe(): pass\n`;
  expect(show(await outline("a.py", text))).toBe("variable x 1-1, function größe 2-2");
});

test("an unknown language and a huge file give nothing", async () => {
  expect(await outline("a.txt", "def f(): pass")).toBeUndefined();
  expect(await outline("a.py", "x = 1\n".repeat(400_000))).toBeUndefined();
});

test("deep nesting gives an outline of bounded depth", async () => {
  const text = `${"function f() {".repeat(5000)}${"}".repeat(5000)}`;
  expect(show(await outline("a.js", text)).match(/function/g)).toHaveLength(32);
});

test("a parse that passes its deadline does not spoil the next", async () => {
  const source = { grammar: "python", text: "x = 1\n".repeat(5000), deadlineMs: 0 };
  expect(await withTree(space.home, source, () => "parsed")).toBeUndefined();
  expect(show(await outline("a.py", "def f(): pass"))).toBe("function f 1-1");
});

test("after a trap inside the parser, waiting files get a new instance", async () => {
  const source = { grammar: "python", text: "x = 1" };
  const languageOf = () => withTree(space.home, source, (root) => root.tree.language);
  const before = await languageOf();
  const trapped = withTree(space.home, source, (root) => {
    root.id = 0x7fff_fff0;
    return root.childCount;
  });
  const waiting = languageOf();
  expect(await trapped).toBeUndefined();
  expect((await waiting) === before).toBe(false);
  expect(show(await outline("a.py", "def f(): pass"))).toBe("function f 1-1");
});

test("in damaged code, a definition lies inside its parent and holds its name", async () => {
  const check = (definitions, lines, first, last) => {
    for (const { name, startLine, endLine, children } of definitions) {
      const order = [first, startLine, endLine, last];
      expect(order).toEqual(order.toSorted((a, b) => a - b));
      expect(lines.slice(startLine - 1, endLine).join("\n")).toContain(name.split("\n")[0]);
      check(children, lines, startLine, endLine);
    }
  };
  const samples = fc.constantFrom(...Object.entries(SAMPLES));
  await fc.assert(
    fc.asyncProperty(samples, fc.nat(300), fc.nat(20), async ([path, [whole]], at, length) => {
      const text = whole.slice(0, at) + whole.slice(at + length);
      const lines = text.split("\n");
      check(await outline(path, text), lines, 1, lines.length);
    }),
    { seed: 11, numRuns: 200 },
  );
});
