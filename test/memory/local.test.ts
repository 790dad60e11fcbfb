import { expect, test } from "bun:test";
import { realModel } from "../models/real.ts";
import { tinyModel } from "../models/tiny.ts";
import { startJson, workspace } from "../support/plank.ts";
import { EAGER, completes } from "./support.ts";

const FLAGS = [
  "-t",
  "1",
  "--temp",
  "0",
  "-n",
  "24",
  "--max-steps",
  "2",
  "--no-tools",
  "--nothink",
  "-c",
  "4096",
  "-sys",
  "Be brief.",
];
const models = { real: realModel, hybrid: () => tinyModel({ kind: "hybrid" }) };

/** A reply that is cut short has no end token, and its last token may not have been decoded. */
const cached = ({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens - 1;

test.each(Object.keys(models))(
  "with the %s model, the gate and the pass read only their question, and the next turn only what is new",
  async (name) => {
    using space = workspace();
    space.settings({ memory: { ...EAGER, gate: true, gatePercent: 0 }, agent: { loopGuard: false } });
    await using session = startJson(space, ["-m", await models[name](), ...FLAGS]);
    const first = await session.ask("I live in Oslo. Say hello.");
    expect(first.ends).toEqual(["done"]);
    const turn = first.usage.at(-1);
    const side = await session.until(completes);
    expect(side.text).toBe("");
    expect(side.usage).toMatchObject([{ lane: "memory", generated_tokens: 0 }, { lane: "memory" }]);
    const [next] = (await session.ask("Thanks.")).usage;
    expect(next.lane).toBe("main");
    for (const usage of [...side.usage, next]) {
      expect(usage.reused_tokens).toBeGreaterThanOrEqual(cached(turn));
    }
  },
  120_000,
);

test("/memory calibrate asks about each saved turn twice, and generates nothing", async () => {
  using space = workspace();
  space.settings({ agent: { loopGuard: false }, memory: { autoExtract: false } });
  await using session = startJson(space, ["-m", await tinyModel({ kind: "dense" }), ...FLAGS]);
  expect((await session.ask("/memory calibrate")).notices.at(-1)).toContain("no saved turns");
  await session.ask("hello");
  const { usage, text } = await session.ask("/memory calibrate");
  expect(usage).toMatchObject([{ generated_tokens: 0 }, { generated_tokens: 0 }]);
  expect(text).toContain("of 1 saved turn");
});
