import { expect, test } from "bun:test";
import { verdictOf } from "../../src/features/subagents/tools.ts";
import { startJson } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { held, lastOf, never, team } from "./support.ts";

const verify = (args) => call("adversarial_verify", { claim: "CLAIM", ...args });
const says = (assessment, evidence = ["a.ts:1"]) =>
  JSON.stringify({ assessment, reason: "Looked.", evidence });
const models = (...names) => ({ settings: { agents: { adversarialVerifyModels: names } } });

test.each([
  ["refuted refuted", "refuted"],
  ["refuted not_refuted refuted", "refuted"],
  ["refuted - refuted", "refuted"],
  ["not_refuted not_refuted", "not_refuted"],
  ["not_refuted not_refuted not_refuted", "not_refuted"],
  ["not_refuted not_refuted refuted", "inconclusive"],
  ["not_refuted not_refuted -", "inconclusive"],
  ["not_refuted inconclusive", "inconclusive"],
  ["refuted -", "inconclusive"],
  ["- -", "inconclusive"],
])("%s gives %s", (answers, verdict) => {
  const findings = answers.split(" ").map((assessment) => (assessment === "-" ? undefined : { assessment }));
  expect(verdictOf(findings)).toBe(verdict);
});

test("skeptics on the active model work alone, and the result says that it is no proof", async () => {
  const skeptic = (body) => (body.messages.length === 2 ? call("agent", { task: "x" }) : says("not_refuted"));
  using rig = team({ main: [verify()], CLAIM: skeptic }, { settings: { agents: { maxDepth: 3 } } });
  const [{ text }] = (await rig.run()).results;
  expect(text).toMatch(/^verdict=not_refuted\n.*not proof.*\n.*active model/);
  expect(lastOf(rig.seen.CLAIM.at(-1))).toContain("may not use agent");
});

test("each skeptic gets its own model, and the usage is put down to it", async () => {
  const skeptic = ({ model }) => says(model === "b" ? "not_refuted" : "refuted");
  using rig = team({ main: [verify({ skeptics: 3 })], CLAIM: skeptic }, models("a", "b", "c", "d"));
  const { results, text } = await rig.run(["Go.", "/usage"]);
  expect(new Set(rig.seen.CLAIM.map(({ model }) => model))).toEqual(new Set(["a", "b", "c"]));
  expect(results[0].text).toStartWith('verdict=refuted\nskeptic 1 (a): {"assessment":"refuted"');
  expect(text).toContain("b: tokens in 1 request");
});

test.each([
  ["no evidence", says("refuted", []), "fewer than 1"],
  ["blank evidence", says("refuted", [" "]), "blank evidence"],
  ["too much evidence", says("refuted", ["1", "2", "3", "4"]), "more than 3"],
  ["prose", "It is false.", "not JSON"],
  ["a failing model", () => Response.json({ error: { message: "broken" } }, { status: 400 }), "broken"],
])("%s is inconclusive", async (_name, answer, cause) => {
  using rig = team({ main: [verify()], CLAIM: answer });
  const [{ text }] = (await rig.run()).results;
  expect(text).toStartWith("verdict=inconclusive\n");
  expect(text).toContain(cause);
});

test("a timeout, too few models or a missing one is inconclusive, and bad counts are refused", async () => {
  const requests = [{ timeout_ms: 1 }, { skeptics: 3 }, { skeptics: 4 }, { timeout_ms: 86_400_001 }];
  using rig = team({ main: requests.map(verify), CLAIM: never }, models("a", "./missing.gguf", "a"));
  const texts = (await rig.run()).results.map(({ text }) => text);
  expect(texts[0]).toMatch(/^verdict=inconclusive\n.*timed_out.*\n.*missing\.gguf/);
  expect(texts[1]).toMatch(/^verdict=inconclusive\n.*lists 2 different models/);
  expect(texts[2]).toStartWith("Tool error: adversarial_verify was not run: skeptics");
  expect(texts[3]).toStartWith("Tool error: adversarial_verify was not run: timeout_ms");
});

test("an interrupt is inconclusive", async () => {
  const skeptic = held("");
  using rig = team({ main: [verify()], CLAIM: skeptic.reply });
  await using plank = startJson(rig.space, rig.server.args);
  await plank.send({ type: "prompt", text: "Go." });
  await skeptic.asked;
  await plank.send({ type: "interrupt" });
  expect((await plank.untilEnd()).results[0].text).toMatch(/^verdict=inconclusive\n[^]*interrupted/);
});
