import { join } from "node:path";
import { commonLength } from "../../src/engine/local/chat/framer.ts";
import { templateFolder } from "../engine/families.ts";
import { realModel } from "../models/real.ts";
import { job, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { dictated, rateRows, rewriteCase } from "./support/dictation.ts";
import { THREADS, alternate, medianOf } from "./support/measure.ts";
import { sampleFile } from "./support/sample-file.ts";

const SETTINGS = { threads: Number(THREADS), batch: 512, window: 8192 };
const PROSE = "Explain, in several paragraphs, how a city could make its streets safer for people who walk.";

/** Decoding with and without speculation, at temperature 0. */
export default async function speculation() {
  const model = await realModel();
  const prose = request([user(PROSE)], { thinking: "off", sampling: { maxTokens: 200, temperature: 0 } });
  const template = await Bun.file(join(await templateFolder(), "Qwen3.5-4B.jinja")).text();
  return [
    ...(await compare("copying 100 lines", { model, ...copy() }, 1, 1.5)),
    ...compareRewrite("100 lines dictated, Qwen3.5 call", model, "xml", template),
    ...compareRewrite("100 lines dictated, JSON call", model, "json"),
    ...(await compare("prose", { model, asked: prose }, 9, 0.95)),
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

/** The rewrite of `BENCH=rewrite`, on a dense model that takes wrong guesses back for nothing. */
function compareRewrite(name, model, format, template) {
  const rate = (speculate) => {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { ...SETTINGS, speculate, template });
    return dictated(runtime, 0, rewriteCase(format)).tokensPerSecond;
  };
  return rateRows(name, rate(true), rate(false), 2);
}

async function compare(name, { model, asked, syntax }, rounds, atLeast) {
  const open = (home, speculate) => openRuntime(home, model, { ...SETTINGS, speculate });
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
    ...rateRows(name, medianOf(drafted, "rate"), medianOf(plain, "rate"), atLeast),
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
  for (let position = 0; position < tokens.length; position += SETTINGS.batch) {
    runtime.placed.model.decode(tokens.slice(position, position + SETTINGS.batch), position, 1);
  }
  const logits = runtime.placed.model.lastLogits();
  return Math.abs(logits[one.sampled[same]] - logits[other.sampled[same]]);
}
