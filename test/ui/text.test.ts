import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { Sanitizer, escapeUnsafe, reveal, sanitize } from "../../src/core/sanitize.ts";
import { Editor, layOut } from "../../src/ui/repl/input/editor.ts";
import { KeyDecoder } from "../../src/ui/repl/input/keys.ts";
import { renderCard } from "../../src/ui/repl/view/cards.ts";
import { StatusLine } from "../../src/ui/repl/view/status.ts";
import { Transcript, partialString } from "../../src/ui/repl/view/transcript.ts";

const seeded = { seed: 7, numRuns: 300 };
const UNSAFE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/;
const textOf = (...parts) =>
  fc.array(fc.constantFrom(...parts), { maxLength: 40, size: "max" }).map((picked) => picked.join(""));
const hostile = textOf(..."\x1b\x1b[]P\\0;m\x07\r\n\x9b\x9d\x9c\u202e🙂 a".split(""));
const cuts = fc.array(fc.nat(80));
/** The tests themselves may run on a terminal, where rows are coloured. */
const unstyled = (text) => text.replaceAll(/\x1b\[\d+m/g, "");

function split(text, places) {
  const ends = [...places.toSorted((left, right) => left - right), Infinity];
  return ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
}

describe("untrusted text", () => {
  test.each([
    ["a\x1b[1;31mb\x1b[0m", "ab"],
    ["a\x1b]8;;http://x\x1b\\b", "ab"],
    ["a\x1b]never ended\nb", "anever ended\nb"],
    ["10%\r20%\r\n\tdone\b", "10%\n20%\n\tdone"],
    ["👩‍💻 שלום", "👩‍💻 שלום"],
  ])("%j shows as %j", (text, shown) => {
    expect(sanitize(text)).toBe(shown);
  });

  test("is safe however it is split", async () => {
    const property = fc.property(hostile, cuts, (text, places) => {
      const sanitizer = new Sanitizer();
      const shown =
        split(text, places)
          .map((piece) => sanitizer.push(piece))
          .join("") + sanitizer.flush();
      expect(shown + reveal(text) + escapeUnsafe(JSON.stringify(text))).not.toMatch(UNSAFE);
      expect(shown.isWellFormed()).toBe(true);
      expect(JSON.parse(escapeUnsafe(JSON.stringify(text)))).toBe(text);
    });
    await fc.assert(property, seeded);
  });

  test("is safe in every kind of event", async () => {
    const property = fc.property(hostile, (text) => {
      const rows = [];
      const transcript = new Transcript({ columns: () => 20, print: (printed) => rows.push(...printed) });
      const status = new StatusLine();
      const display = {
        kind: "diff",
        files: [{ path: text, change: "update", added: 1, removed: 0, hunks: text }],
      };
      transcript.settings = () => ({ showThinking: true, showToolCalls: true, showToolResults: true });
      transcript.echo(text);
      transcript.preview({ callId: "", tool: text, preview: { kind: "command", command: text } });
      status.begin(text);
      for (const type of "session progress thinking text call_delta tool_call tool_result output notice end".split(
        " ",
      )) {
        const fields = {
          text,
          index: 0,
          name: text,
          model: text,
          activity: text,
          arguments: { [text]: text },
          display,
        };
        transcript.show({ type, ...fields });
        status.observe({ type, ...fields });
        rows.push(...transcript.live(), status.render({ items: [text] }, 200));
      }
      expect(unstyled(rows.join("\n"))).not.toMatch(UNSAFE);
    });
    await fc.assert(property, { ...seeded, numRuns: 100 });
  });
});

describe("input", () => {
  test("a paste decodes the same however it is split", async () => {
    const property = fc.property(textOf("a", "\r", "/", "\x1b", "[A", "\t"), cuts, (text, places) => {
      const decoder = new KeyDecoder();
      const keys = split(`\x1b[A\x1b[200~${text}\x1b[201~\r`, places).flatMap((piece) => decoder.push(piece));
      expect(keys).toEqual([
        { name: "up" },
        { name: "paste", text: text.replaceAll("\r", "\n") },
        { name: "enter" },
      ]);
    });
    await fc.assert(property, seeded);
  });

  test("a paste survives a late start, and Ctrl-C ends one that has lost its end", () => {
    const decoder = new KeyDecoder();
    const keys = [decoder.push("\x1b"), decoder.settle(), decoder.push("[200~a\rb"), decoder.push("\x03")];
    expect(keys.flat()).toEqual([{ name: "escape" }, { name: "paste", text: "a\nb" }, { name: "interrupt" }]);
  });

  test("editing never splits a character, and the layout fits and holds the cursor", async () => {
    const characters = ["a", " ", "\n", "東", "🙂", "e\u0301", "👩‍👩‍👧", "\t"];
    const keys = fc.array(
      fc.constantFrom(
        "left",
        "right",
        "backspace",
        "delete",
        "wordLeft",
        "cutWordLeft",
        "yank",
        "cutToEnd",
        "up",
        "down",
      ),
    );
    const whole = new RegExp(`^(?:${characters.join("|")})*$`, "u");
    const property = fc.property(
      textOf(...characters),
      keys,
      fc.integer({ min: 2, max: 12 }),
      (text, pressed, width) => {
        const editor = new Editor();
        editor.set(text);
        for (const key of pressed) {
          if (key === "up" || key === "down") {
            editor.moveLine(key);
          } else {
            editor.press(key);
          }
          expect(editor.before).toMatch(whole);
          expect(editor.text).toMatch(whole);
        }
        const { rows, cursor } = layOut(editor.text, editor.cursor, width, 4);
        expect(Math.max(cursor.column, ...rows.map((row) => Bun.stringWidth(row)))).toBeLessThanOrEqual(
          width,
        );
        expect(rows[cursor.row]).toBeString();
      },
    );
    await fc.assert(property, seeded);
  });
});

describe("rendering", () => {
  function render(pieces, columns) {
    const rows = [];
    const transcript = new Transcript({ columns: () => columns, print: (printed) => rows.push(...printed) });
    for (const text of pieces) {
      transcript.show({ type: "text", text });
      transcript.live();
    }
    transcript.show({ type: "end", reason: "done" });
    return unstyled(rows.join("\n"));
  }

  test.each([
    ["\n\n- one two three four five\n\n", "• one two three four\n  five"],
    ["> one two three four five", "│ one two three four\n│ five"],
    ["|a|b|\n|-|-|\n|東京|1|\nend", "a     b\n────  ──\n東京  1\nend"],
    [
      "````\n```\n- a very long line of code here\n````\n- b",
      "````\n```\n- a very long line of code here\n````\n• b",
    ],
  ])("Markdown %j", (markdown, shown) => {
    expect(render([markdown], 20)).toBe(shown);
  });

  test("a huge line that only looks like a fence is prose", () => {
    expect(render([`\`\`\`${"a".repeat(1e6)}\`\n- b`], 80)).toEndWith("\n• b");
  });

  test("Markdown is the same however it streams", async () => {
    const markdown = textOf("\n", "\n", "```", "js", "|", "-", "# ", "**", "`", "word ", "🙂", "> ", "1. ");
    const property = fc.property(markdown, cuts, fc.integer({ min: 1, max: 30 }), (text, places, columns) => {
      expect(render(split(text, places), columns)).toBe(render([text], columns));
    });
    await fc.assert(property, seeded);
  });

  test("any opening of a call's arguments gives an opening of its content", async () => {
    const property = fc.property(
      textOf("a", '"', "\\", "\n", "\x01", "u", "é"),
      fc.nat(150),
      (content, length) => {
        const json = JSON.stringify({ path: '"content":"x', content, after: "y" });
        expect(content.startsWith(partialString(json.slice(0, length), "content") ?? "")).toBe(true);
        expect(partialString(json, "content")).toBe(content);
      },
    );
    await fc.assert(property, seeded);
  });

  test("a card for approval leaves nothing out, and any other is cut", () => {
    const hunks = `@@ -0,0 +1,50 @@\n${"+0123456789 0123456789 end\n".repeat(50)}`;
    const display = { kind: "diff", files: [{ path: "a", change: "create", added: 50, removed: 0, hunks }] };
    expect(renderCard(display, 24, true).join("\n").match(/end/g)).toHaveLength(50);
    expect(unstyled(renderCard(display, 24, false).slice(-2).join("\n"))).toBe(
      "  40 +0123456789 012345…\n  … 10 more lines",
    );
  });

  test("the status line keeps what matters as the window narrows", () => {
    const status = new StatusLine();
    const state = { contextUsed: 8192, contextWindow: 32768, items: ["2 jobs"] };
    status.observe({ type: "speed", tokensPerSecond: 41.2 });
    expect(unstyled(status.render(state, 80))).toBe("▰▰▱▱▱▱▱▱ 25% of 32k · 41 tok/s · 2 jobs");
    expect(unstyled(status.render(state, 30))).toBe("▰▰▱▱▱▱▱▱ 25% of 32k · 2 jobs");
    status.begin("working");
    status.observe({
      type: "progress",
      activity: "compacting",
      kind: "compaction",
      done: 500,
      total: 2000,
      secondsLeft: 75,
    });
    expect(unstyled(status.render(state, 32))).toEndWith(" 25% Compacting · 1m 15s left");
    expect(status.compacting).toBe(true);
    status.observe({ type: "progress", activity: "recognising", done: 50, total: 100, unit: "percent" });
    expect(unstyled(status.render(undefined, 80))).toContain(" 50% Recognising · ▰▰▰▰▱▱▱▱ · 41 tok/s");
    status.end();
    expect(status.compacting).toBe(false);
  });
});
