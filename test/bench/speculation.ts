import { join } from "node:path";
import { commonLength } from "../../src/engine/local/chat/framer.ts";
import { templateFolder } from "../engine/families.ts";
import { realModel } from "../models/real.ts";
import { job, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { hybridOfRealWidth } from "./support/hybrid-model.ts";
import { THREADS, alternate, medianOf } from "./support/measure.ts";
import { sampleFile } from "./support/sample-file.ts";

const PROSE = "Explain, in several paragraphs, how a city could make its streets safer for people who walk.";

/** Decoding with and without speculation, at temperature 0. */
export default async function speculation() {
  const model = await realModel();
  const prose = request([user(PROSE)], { thinking: "off", sampling: { maxTokens: 200, temperature: 0 } });
  const template = await Bun.file(join(await templateFolder(), "Qwen3.5-4B.jinja")).text();
  const hybrid = await hybridOfRealWidth();
  return [
    ...(await compare("copying 100 lines", { model, ...copy() }, 1, 1.5)),
    ...(await compare("100 lines dictated, Qwen3.5 call", { model, template, ...rewrite(100, asXml) }, 1)),
    ...(await compare("100 lines dictated, JSON call", { model, ...rewrite(100, asJson) }, 1)),
    ...(await compare("prose", { model, asked: prose }, 9, 0.95)),
    ...(await compare(
      "30 lines dictated, random hybrid",
      { model: hybrid, template, ...rewrite(30, asXml) },
      1,
    )),
  ];
}

/** The test model writes something else unless it is started off. After the first line the words are its own. */
function copy() {
  const prompt = `Here is store.py:\n\`\`\`python\n${sampleFile}\`\`\`\nWrite store.py again, exactly as it is.`;
  const opening = `\`\`\`python\n${sampleFile.slice(0, sampleFile.indexOf(" = ") + 2)}`;
  return {
    asked: request([user(prompt)], { sampling: { temperature: 0, maxTokens: 950 } }),
    syntax: { opening },
  };
}

const asJson = (content) =>
  `<tool_call>${JSON.stringify({ name: "write", arguments: { path: "store.py", content } })}</tool_call>`;

const asXml = (content) =>
  `<tool_call>\n<function=write>\n<parameter=path>\nstore.py\n</parameter>\n<parameter=content>\n${content}\n</parameter>\n</function>\n</tool_call>`;

/**
 * A file is read, and written back with every twentieth line changed. A grammar dictates the call.
 * The model still chooses how it is split into tokens, and an unusual split ends a draft.
 */
function rewrite(length, asCall) {
  const lines = sampleFile.split("\n").slice(0, length);
  const changed = lines.map((line, index) => (index % 20 === 1 ? line.replace("fetch", "lookup") : line));
  const read = { id: "read00001", name: "read", arguments: '{"path":"store.py"}' };
  const messages = [
    user("In store.py, use lookup in place of fetch for every fourth function."),
    { type: "assistant", text: "", thinking: "", calls: [read], stop: "done" },
    {
      type: "result",
      callId: read.id,
      name: "read",
      ok: true,
      text: lines.map((line, index) => `${index + 1}\t${line}`).join("\n"),
    },
  ];
  return {
    asked: request(messages, { thinking: "off", sampling: { temperature: 0 } }),
    syntax: {
      grammar: `root ::= ${JSON.stringify(asCall(changed.join("\n")))}`,
      lazy: false,
      generationPrompt: "",
    },
  };
}

async function compare(name, { model, template, asked, syntax }, rounds, atLeast) {
  const open = (home, speculate) =>
    openRuntime(home, model, { speculate, template, threads: Number(THREADS), batch: 512, window: 8192 });
  const run = (speculate) => () => {
    using home = scratchHome();
    using runtime = open(home, speculate);
    const { dialect } = runtime.chat;
    const usual = dialect.syntax(asked);
    dialect.syntax = () => ({ ...usual, ...syntax });
    const { trace, usage } = runtime.generate(asked, job());
    return { ...trace, rate: usage.tokensPerSecond };
  };
  const [drafted, plain] = await alternate(rounds, [run(true), run(false)]);
  const same = commonLength(plain[0].sampled, drafted[0].sampled);
  const rows = [
    { name: `${name}, plain`, value: medianOf(plain, "rate"), unit: "tokens/s" },
    { name: `${name}, speculating`, value: medianOf(drafted, "rate"), unit: "tokens/s" },
    {
      name: `${name}, ratio`,
      value: medianOf(drafted, "rate") / medianOf(plain, "rate"),
      unit: "x",
      atLeast,
    },
    { name: `${name}, same tokens for`, value: (100 * same) / plain[0].sampled.length, unit: "%" },
  ];
  if (same < plain[0].sampled.length) {
    using home = scratchHome();
    using runtime = open(home, false);
    rows.push({
      name: `${name}, gap where they part`,
      value: logitGap(runtime, plain[0], drafted[0], same),
      unit: "logits",
    });
  }
  return rows;
}

/** How close the two replies' first differing tokens were. A small gap is a tie that rounding decided. */
function logitGap(runtime, one, other, same) {
  const tokens = [...one.framed, ...one.sampled.slice(0, same)];
  runtime.cache.load({ tokens, sharedLengths: [], branches: [], needsLogits: true }, job());
  const logits = runtime.placed.model.lastLogits();
  return Math.abs(logits[one.sampled[same]] - logits[other.sampled[same]]);
}
