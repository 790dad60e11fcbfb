import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Notebook } from "../../src/features/files/notebook/notebook.ts";
import { TextFile } from "../../src/platform/files/text-file.ts";
import { fileSession } from "./session.ts";

const code = (id, source, outputs = []) => ({
  cell_type: "code",
  execution_count: 1,
  id,
  metadata: {},
  outputs,
  source,
});
const notebookOf = (cells, indent = 1) =>
  `${JSON.stringify({ cells, metadata: { kernel: "old", scale: 1 }, nbformat: 4, nbformat_minor: 5 }, undefined, indent)}\n`.replace(
    /("scale": ?1)/,
    "$1.0",
  );

const SALES = notebookOf([
  { cell_type: "markdown", id: "a", metadata: {}, source: ["# Sales"] },
  code(
    "b",
    ["total = 42\n", "print(total)"],
    [
      { output_type: "stream", name: "stdout", text: ["10%\r100%\n", "total = 42\n"] },
      { output_type: "display_data", metadata: {}, data: { "image/png": "A".repeat(50_000) } },
      { output_type: "error", ename: "KeyError", evalue: "'x'", traceback: ["\x1b[31mlong"] },
    ],
  ),
]);

test("a notebook reads as cells, and an edit changes its cell and no other byte", async () => {
  await using session = fileSession({ "a.ipynb": SALES });
  const edit = async (old, replacement, all) =>
    (await session.use("edit", { path: "a.ipynb", old, new: replacement, all })).text;
  expect((await session.use("read", { path: "a.ipynb" })).text.replaceAll(/^\d+\t/gm, "")).toBe(
    "[Cell 1, markdown]\n# Sales\n[Cell 2, code]\ntotal = 42\nprint(total)\n" +
      "[Output] 100%\n[Output] total = 42\n[Output] (image/png)\n[Output] KeyError: 'x'",
  );
  expect(await edit("total = 42", 'name = "x"\ntotal = 43')).toContain('4\tname = "x"\n5\ttotal = 43');
  const edited = SALES.replace('"total = 42\\n",', '"name = \\"x\\"\\n",\n    "total = 43\\n",');
  expect(session.space.read("a.ipynb")).toBe(edited);
  expect(await edit("KeyError", "Fine")).toContain("cannot be edited");
  expect(await edit("Cell", "Box", true)).toContain("Tool error");
  expect(await edit("[Cell 2, code]", "[Cell 2, python]")).toContain("does not start a cell");
  expect(await edit('"kernel": "old",', '"kernel": "new"')).toContain("no longer be a valid notebook");
  await edit('"kernel": "old"', '"kernel": "new"');
  expect(session.space.read("a.ipynb")).toBe(edited.replace('"old"', '"new"'));
});

test("cells are added, retyped and removed by their marks, with edit, a patch or write", async () => {
  await using session = fileSession({ "a.ipynb": SALES }, { settings: { tools: { applyPatch: true } } });
  const cellsOf = (path) => JSON.parse(session.space.read(path)).cells;
  const [title, sum] = cellsOf("a.ipynb");
  await session.use("edit", {
    path: "a.ipynb",
    old: "[Cell 2, code]",
    new: "[Cell 2, code]\nimport os\n[Cell 3, code]",
  });
  const added = { ...code(expect.any(String), ["import os"]), execution_count: null };
  expect(cellsOf("a.ipynb")).toEqual([title, added, sum]);
  const patch =
    "*** Begin Patch\n*** Update File: a.ipynb\n@@\n-[Cell 2, code]\n+[Cell 2, raw]\n import os\n*** End Patch";
  await session.use("apply_patch", { patch });
  expect(cellsOf("a.ipynb")[1]).toEqual({
    cell_type: "raw",
    id: expect.any(String),
    metadata: {},
    source: ["import os"],
  });
  await session.use("read", { path: "a.ipynb" });
  await session.use("write", {
    path: "a.ipynb",
    content: "[Cell 1, markdown]\n# Sales\n[Cell 2, code]\ntotal = 42\nprint(total)\n",
  });
  expect(session.space.read("a.ipynb")).toBe(SALES);
  await session.use("write", { path: "b.ipynb", content: "[Cell 1, code]\nimport os\n" });
  expect(cellsOf("b.ipynb")).toEqual([added]);
});

test("outputs stay with their cell, and no line that the model wrote is dropped", async () => {
  const printing = (id, ...source) => code(id, source, [{ output_type: "stream", text: [id] }]);
  const [first, second] = [printing("A", "x = 1"), printing("B", "def f():\n", "    return 1")];
  await using session = fileSession({ "a.ipynb": notebookOf([first, second]) });
  const edit = async (old, replacement) =>
    (await session.use("edit", { path: "a.ipynb", old, new: replacement })).text;
  expect(await edit("x = 1", "x = 2\n[Output] = f()")).toContain("start it with a backslash");
  await edit("def f():\n    return 1", "import re\n[Cell 3, code]\ndef f():\n    return 2");
  await edit("[Cell 1, code]\nx = 1\n", "");
  expect(JSON.parse(session.space.read("a.ipynb")).cells).toEqual([
    { ...code(expect.any(String), ["import re"]), execution_count: null },
    { ...second, source: ["def f():\n", "    return 2"] },
  ]);
});

test("a file that is no valid notebook is text, and the cause is named", async () => {
  await using session = fileSession({
    "merged.ipynb": SALES.replace(' "cells": [\n', "$&<<<<<<< HEAD\n"),
    "odd.ipynb": notebookOf([code("a", 7)]),
  });
  const told = async (name, input) => (await session.use(name, input)).text;
  expect(await told("read", { path: "merged.ipynb", max_lines: 3 })).toMatch(
    /<< HEAD.*breaks at line 3\.\]$/s,
  );
  expect(await told("read", { path: "odd.ipynb" })).toContain("cells.0.source is missing or wrong");
  expect(await told("write", { path: "new.ipynb", content: "print(1)\n" })).toMatch(
    /not a valid notebook.*\[Cell 1, code\]/,
  );
});

test("cells that are moved or removed, under any numbers, keep all of their bytes", async () => {
  const cells = ["a", "b", "c", "d", "e"].map((id, index) =>
    code(id, ["import os\n", `${id} = "é"`, ...(index % 2 ? ["\n"] : [])].join("").split(/(?<=\n)/), [
      { text: id },
    ]),
  );
  const property = fc.asyncProperty(
    fc.shuffledSubarray([...cells.keys()]),
    fc.array(fc.nat(6), { minLength: 5, maxLength: 5 }),
    fc.constantFrom(0, 1, "\t"),
    async (order, numbers, indent) => {
      const saved = (kept) => notebookOf(kept, indent).replaceAll("é", "\\u00E9");
      const notebook = Notebook.of(await TextFile.decode(Buffer.from(saved(cells))), "a.ipynb");
      const shown = notebook.text.split(/^(?=\[Cell )/m);
      const text = order.map((at) => shown[at].replace(/\d/, numbers[at])).join("");
      fc.pre(order.join() !== "0,1,2,3,4");
      expect(notebook.splice([{ start: 0, end: notebook.text.length, text }]).toString()).toBe(
        saved(order.map((at) => cells[at])),
      );
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 200 });
});

test("any edit of a line gives the bytes that the notebook's own program would have saved", async () => {
  const line = fc.oneof(
    fc.constantFrom("", "[Cell 1, code]", "\\[Output] x", "[Output] y", '"\\n"', "\\", "\t<é😀>"),
    fc.string({ unit: "grapheme", maxLength: 6 }),
  );
  const cell = fc.record({
    lines: fc.array(line, { maxLength: 4 }),
    isString: fc.boolean(),
    ending: fc.constantFrom("\n", "\r\n"),
  });
  const savers = [
    (json) => Buffer.from(json),
    (json) => Buffer.from(`\ufeff${json.replaceAll("\n", "\r\n")}`),
    (json) =>
      Buffer.from(
        json.replaceAll(/[^\0-~]|</g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
      ),
  ];
  const property = fc.asyncProperty(
    fc.array(cell, { minLength: 1, maxLength: 4 }),
    fc.nat(),
    fc.array(fc.constantFrom("x = 1", '"a\\n"', "", "\tb"), { maxLength: 3 }),
    fc.constantFrom(0, 1, 2, "\t"),
    fc.constantFrom(...savers),
    async (cells, pick, replacement, indent, save) => {
      const saved = (middle) => {
        const stored = cells.map(({ lines, isString, ending }, index) => {
          const all =
            index === pick % cells.length
              ? lines.toSpliced(pick % (lines.length + 1), 0, "first", ...middle, "last")
              : lines;
          const source = all.join(ending);
          return code(`c${index}`, isString ? source : source.split(/(?<=\n)/).filter(Boolean), [
            { text: "out" },
          ]);
        });
        return save(notebookOf(stored, indent));
      };
      const notebook = Notebook.of(await TextFile.decode(saved(["TARGET LINE"])), "a.ipynb");
      const start = notebook.text.indexOf("TARGET LINE\n");
      const text = replacement.map((each) => `${each}\n`).join("");
      expect(notebook.splice([{ start, end: start + 12, text }]).toString()).toBe(
        saved(replacement).toString(),
      );
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 300 });
});
