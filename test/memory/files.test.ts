import { mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import {
  describeFact,
  idOf,
  linesInContext,
  newFact,
  parseEntries,
  promptLine,
  scaleBudgets,
  withinBudgets,
} from "../../src/features/memory/entries.ts";
import { workspace } from "../support/plank.ts";
import { PROJECT_FILE, factsOf, logOf, storeOf } from "./support.ts";

const read = (text) => parseEntries(text, "project").map(describeFact);
const adding = (text) => [{ fact: newFact(text, "project") }];

const SAVERS = {
  plain: (text) => Buffer.from(text),
  "BOM and CRLF": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
  CR: (text) => Buffer.from(text.replaceAll("\n", "\r")),
  "UTF-16LE": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "Windows-1252": (text) => Buffer.from(text, "latin1"),
};

test.each([
  "- (2026-09-15) [feedback] be brief",
  "* (2026/9/15) [Feedback] be brief",
  "+ [feedback] (15.09.2026) be   brief ",
  "1. (9/15/2026) [feedback]: be brief",
  "• (Sep 15, 2026) **[feedback]** be brief",
  "  – [15th of September 2026] (feedback) be\u00a0brief",
  "- 2026-09-15 - [feedback] be\n  brief",
  "\x1b[31m- (2026-09-15) [feedback] be brief\x1b[0m",
  "-(2026-09-15T10:30:00Z)[feedback]be brief",
])("%j is the usual entry", (line) => {
  expect(read(line)).toEqual(["(2026-09-15) [feedback] be brief"]);
});

test.each([
  ["- plain", ["[project] plain"]],
  ["- [user, pinned] Ada", ["[user] [pinned] Ada"]],
  ["- (01/02/2026) either month", ["(01/02/2026) [project] either month"]],
  ["- 2026-10-01 is the release", ["[project] 2026-10-01 is the release"]],
  ["- (1.2.30) is broken", ["[project] (1.2.30) is broken"]],
  ["- [reference](https://example.com) moved", ["[project] [reference](https://example.com) moved"]],
  ["- one\n  - detail\n - two", ["[project] one - detail", "[project] two"]],
  ["# Title\nprose\nin two lines\n* * *\n-\n<!--\n- hidden\n-->", ["[project] prose in two lines"]],
  ["Never run\n```\n- a\nb\n```", ["[project] Never run\n  ```\n  - a\n  b\n  ```"]],
  ["- Never:\n\n  - push\n\n- two", ["[project] Never: - push", "[project] two"]],
  ["# Answer in German\n# Memory\n", ["[project] # Answer in German"]],
  ["```\n- after a fence that never closes", ["[project] after a fence that never closes"]],
])("%j", (text, expected) => {
  expect(read(text)).toEqual(expected);
});

test("whatever is saved reads back as one entry that says the same", async () => {
  const pieces = fc.constantFrom(
    "[user]",
    "[pinned]",
    "(2026-01-02)",
    "\n- ",
    "\r",
    "\u2028",
    ":",
    " - ",
    "```",
    "(",
  );
  const text = fc
    .array(fc.oneof(pieces, fc.string({ unit: "binary", maxLength: 4 })))
    .map((parts) => `${parts.join("")}x`);
  await fc.assert(
    fc.property(text, (written) => {
      const fact = newFact(written, "feedback");
      expect(parseEntries(`- ${describeFact(fact)}\n`, "user")).toMatchObject([fact]);
    }),
    { seed: 6, numRuns: 500 },
  );
});

test.each(Object.keys(SAVERS))("a file saved as %s keeps every other byte", async (name) => {
  const save = SAVERS[name];
  const [head, tail] = ["# Notes  \n\n* café first\n", "\n1) last"];
  using space = workspace({ [PROJECT_FILE]: save(`${head}+ old fact\n  in two lines\n${tail}`) });
  const store = storeOf(space);
  expect(factsOf(space)).toEqual(["café first", "old fact in two lines", "last"]);
  const edits = [{ id: idOf("project", "old fact in two lines") }, ...adding("naïve")];
  await store.edit(store.file("project"), "user", edits);
  const added = `- ${describeFact(edits[1].fact)}`;
  expect(readFileSync(join(space.cwd, PROJECT_FILE))).toEqual(save(`${head}${tail}\n${added}\n`));
  expect(logOf(space)).toMatchObject([
    { action: "delete", before: "+ old fact\n  in two lines" },
    { after: added },
  ]);
});

test("any mix of edits leaves exactly the expected entries, and all other lines", async () => {
  using space = workspace();
  const store = storeOf(space);
  const fates = fc.array(fc.constantFrom("keep", "delete", "update", "prose"), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(
      fates,
      fc.constantFrom("", "\n"),
      fc.constantFrom(...Object.values(SAVERS)),
      async (list, end, save) => {
        const lines = list.map((fate, index) => (fate === "prose" ? `prose ${index}` : `* fact ${index}`));
        space.write(PROJECT_FILE, save(["# Memory", "intro", ...lines].join("\n") + end));
        const changes = { delete: () => ({}), update: (index) => adding(`new ${index}`)[0] };
        const edits = list.flatMap((fate, index) =>
          changes[fate] ? [{ id: idOf("project", `fact ${index}`), ...changes[fate](index) }] : [],
        );
        const { write } = await store.plan(store.file("project"), [...edits, ...adding("added")]);
        const line = (text) => `- ${describeFact(newFact(text, "project"))}`;
        const left = list.flatMap(
          (fate, index) => ({ delete: [], update: [line(`new ${index}`)] })[fate] ?? [lines[index]],
        );
        expect(write.after.bytes).toEqual(
          save(["# Memory", "intro", ...left, "", "# Other notes", "", line("added"), ""].join("\n")),
        );
      },
    ),
    { seed: 6, numRuns: 150 },
  );
});

test.each([
  ["the file, out of the project", PROJECT_FILE, "outside/MEMORY.md"],
  ["the folder, out of the project", ".plank", "outside"],
  ["the file, to a secret", PROJECT_FILE, "project/.env"],
])("a link planted as %s is neither read nor written", async (_name, link, target) => {
  using space = workspace({ "../outside/MEMORY.md": "- private\n", ".env": "- private\n" });
  mkdirSync(join(space.cwd, link, ".."), { recursive: true });
  symlinkSync(join(space.root, target), join(space.cwd, link));
  const store = storeOf(space);
  expect(store.load()).toMatchObject({ entries: [], problems: [expect.stringContaining("leaves it alone")] });
  await expect(store.edit(store.file("project"), "tool", adding("x"))).rejects.toThrow("leaves it alone");
  expect(space.read("../outside/MEMORY.md") + space.read(".env")).toBe("- private\n- private\n");
  expect(readdirSync(join(space.root, "outside"))).toEqual(["MEMORY.md"]);
});

test("a linked sidecar is not followed, and the user's own linked file is", async () => {
  const counted = JSON.stringify({ counters: { [idOf("project", "a")]: { uses: 9 } } });
  using space = workspace({ [PROJECT_FILE]: "- a\n", "../counters.json": counted, "../dotfile": "- mine\n" });
  symlinkSync(join(space.root, "counters.json"), join(space.cwd, `${PROJECT_FILE}.meta.json`));
  symlinkSync(join(space.root, "dotfile"), join(space.home, "MEMORY.md"));
  const store = storeOf(space);
  await store.markUsed(store.file("project"), [idOf("project", "a")]);
  await store.edit(store.file("user"), "user", adding("more"));
  expect(store.load().counters.size).toBe(0);
  expect(space.read("../counters.json")).toBe(counted);
  expect(space.read("../dotfile")).toMatch(/^- mine\n- .* more\n$/);
});

test.each(["{ not json", "[]", '{"counters":{"x":{"uses":"many"}}}', "\0\0"])(
  "the sidecar %j is ignored",
  (text) => {
    using space = workspace({ [PROJECT_FILE]: "- a\n", [`${PROJECT_FILE}.meta.json`]: text });
    expect(storeOf(space).load()).toMatchObject({
      entries: [{ text: "a" }],
      counters: new Map(),
      problems: [],
    });
  },
);

test("a huge file is named with its size, and the other still loads", () => {
  using space = workspace({ [PROJECT_FILE]: "- a\n".repeat(500_000) });
  writeFileSync(join(space.home, "MEMORY.md"), "- mine\n");
  expect(storeOf(space).load()).toMatchObject({
    entries: [{ text: "mine" }],
    problems: [expect.stringContaining("is 2 MB")],
  });
});

test("eviction takes the unused, then the least recently used, and never a pinned entry", () => {
  const lines = [
    "(2026-03-01) u2",
    "(2026-01-01) [pinned] pp",
    "(2026-05-01) n1",
    "(2026-04-01) n2",
    "(2026-01-01) u3",
    "(2026-01-01) u1",
  ];
  const entries = parseEntries(lines.map((line) => `- ${line}`).join("\n"), "project");
  const counters = new Map([
    [idOf("project", "u1"), { uses: 5, lastUsed: "2026-01-01" }],
    [idOf("project", "u2"), { uses: 1, lastUsed: "2026-03-01" }],
    [idOf("project", "u3"), { uses: 1, lastUsed: "2026-02-01" }],
  ]);
  const size = (entry) => promptLine(entry).length + 1;
  const kept = (count) =>
    withinBudgets(entries, counters, { project: count && size(entries[1]) + count * size(entries[0]) })
      .map(({ text }) => text)
      .join(" ");
  expect([5, 4, 3, 2, 1, 0].map(kept)).toEqual([
    "u2 pp n1 n2 u3 u1",
    "u2 pp n1 u3 u1",
    "u2 pp u3 u1",
    "u2 pp u1",
    "pp u1",
    "pp",
  ]);
});

test("one oversized entry does not push out the others", () => {
  const entries = parseEntries(`- small\n- ${"x".repeat(500)}`, "project");
  expect(withinBudgets(entries, new Map(), { project: 100 })).toEqual([entries[0]]);
});

test("the budgets shrink together to an eighth of a small window", () => {
  const budgets = { user: 4096, feedback: 4096, project: 6144, reference: 2048 };
  expect(scaleBudgets(budgets, 8192)).toEqual({ user: 768, feedback: 768, project: 1152, reference: 384 });
  expect(scaleBudgets(budgets, 65_536)).toEqual(budgets);
  expect(scaleBudgets(budgets, undefined)).toEqual(budgets);
});

test("under any budget, an entry is shown under its own heading and lead, and no other", async () => {
  const section = fc.record({ heading: fc.constantFrom("## ", "# ", "setext"), hasLead: fc.boolean() });
  const property = fc.property(fc.array(section, { maxLength: 5 }), fc.nat(300), (sections, budget) => {
    const text = sections.map(({ heading, hasLead }, at) =>
      [
        heading === "setext" ? `head${at}\n---` : `${heading}head${at}`,
        hasLead ? `lead${at}` : "",
        `- a${at}\n- b${at}\n`,
      ].join("\n"),
    );
    const entries = parseEntries(text.join("\n"), "project");
    expect(entries).toHaveLength(sections.length * 2);
    const shown = linesInContext(withinBudgets(entries, new Map(), { project: budget })).join("\n");
    expect(shown.length).toBeLessThanOrEqual(budget);
    for (const { 1: at, index } of shown.matchAll(/ [ab](\d)$/gm)) {
      const above = shown.slice(shown.lastIndexOf("# ", index), index);
      expect(above).toContain(`head${at}\n${sections[at].hasLead ? `lead${at}` : "- "}`);
    }
  });
  await fc.assert(property, { seed: 6 });
});
