import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { findMentions } from "../../src/features/files/mentions.ts";
import { diffOf } from "../../src/platform/files/diff.ts";
import { displayContent } from "../../src/ui/acp/calls.ts";
import { readPrompt } from "../../src/ui/acp/prompt.ts";
import { ModelLock } from "../../src/ui/acp/model-lock.ts";
import { workspace } from "../support/plank.ts";

const seeded = { seed: 7, numRuns: 200 };
const textOf = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { maxLength }).map((parts) => parts.join(""));

test("a small file's diff gives back its text before and after", async () => {
  const text = textOf(["a\n", "\n", "@@ -1 +1 @@\n", "\\ x\n", "+", "-", " ", "é"], 3);
  const property = fc.asyncProperty(text, text, async (oldText, newText) => {
    fc.pre(oldText !== newText);
    const [before, after] = [oldText, newText].map((content) => ({ bytes: Buffer.from(content) }));
    const files = [await diffOf({ path: "/project/a", before, after }, "/project")];
    expect(displayContent({ kind: "diff", files }, "/project")).toEqual([
      { type: "diff", path: "/project/a", oldText, newText },
    ]);
  });
  await fc.assert(property, seeded);
});

test("no resource's name can become a command or mention another file", async () => {
  using space = workspace({ secret: "" });
  const uri = textOf(
    ["file:///", "!", "/help", " @secret ", "%20@secret%20", "(@secret)", "見@secret見", "%22", "#", "%0A"],
    5,
  );
  const property = fc.property(uri, fc.boolean(), (name, linked) => {
    const link = { type: "resource_link", name, uri: name };
    const { text } = readPrompt([linked ? link : { type: "resource", resource: { uri: name, text: "" } }]);
    expect(text).not.toMatch(/^[!/]/);
    expect(findMentions(text, space.cwd).found).not.toContain("secret");
  });
  await fc.assert(property, seeded);
});

test("under any order of turns and cancels, at most one model is loaded and every turn ends", async () => {
  const turns = fc.array(fc.record({ who: fc.nat(2), cancels: fc.boolean() }), { maxLength: 8 });
  const property = fc.asyncProperty(fc.scheduler(), turns, async (scheduler, plan) => {
    const lock = new ModelLock();
    const loaded = new Set();
    const pause = () => scheduler.schedule(Promise.resolve());
    const occupants = [0, 1, 2].map((who) => ({ release: () => pause().then(() => loaded.delete(who)) }));
    const running = plan.map(async ({ who, cancels }) => {
      const controller = new AbortController();
      void pause().then(() => cancels && controller.abort());
      const alone = await lock.use(occupants[who], controller.signal, async () => {
        loaded.add(who);
        await pause();
        return loaded.size === 1 && loaded.has(who);
      });
      return alone ?? cancels;
    });
    expect(await scheduler.waitFor(Promise.all(running))).not.toContain(false);
    expect(lock.busy).toBe(false);
  });
  await fc.assert(property, seeded);
});
