import { realModel } from "../models/real.ts";
import { job, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { runJson, workspace } from "../support/plank.ts";
import { hybridOfRealWidth } from "./support/hybrid-model.ts";
import { THREADS, alternate, medianOf } from "./support/measure.ts";
import { sampleFile } from "./support/sample-file.ts";

const rewrite = `Here is store.py:\n\`\`\`python\n${sampleFile}\`\`\`\nWrite store.py again, exactly as it is.`;
const prose = "Explain, in several paragraphs, how a city could make its streets safer for people who walk.";

/** Decoding with and without speculation, at temperature 0. */
export default async function speculation() {
  const model = await realModel();
  using space = workspace();
  const real = (prompt, tokens) => async (speculate) => {
    const flags = ["-m", model, "-t", THREADS, "-n", `${tokens}`, "--temp", "0", "--no-tools", "--nothink"];
    const { usage, text } = await runJson(
      space,
      [...flags, ...(speculate ? [] : ["--no-speculate"])],
      [prompt],
    );
    return { text, rate: usage[0].tokens_per_second };
  };
  const hybrid = await hybridOfRealWidth();
  return [
    ...(await compare("rewriting 100 lines", 3, real(rewrite, 1600), 1.5)),
    ...(await compare("prose", 7, real(prose, 200), 0.95)),
    ...(await compare("hybrid, random weights, a dictated edit", 1, async (speculate) =>
      dictate(hybrid, speculate),
    )),
  ];
}

async function compare(name, rounds, run, atLeast) {
  const [drafted, plain] = await alternate(rounds, [() => run(true), () => run(false)]);
  const [text, other] = [plain[0].text, drafted[0].text];
  const differsAt = Array.from(text).findIndex((character, index) => character !== other[index]);
  const copied = text.split("\n").filter((line) => sampleFile.includes(`${line}\n`)).length;
  return [
    { name: `${name}, plain`, value: medianOf(plain, "rate"), unit: "tokens/s" },
    { name: `${name}, speculating`, value: medianOf(drafted, "rate"), unit: "tokens/s" },
    {
      name: `${name}, ratio`,
      value: medianOf(drafted, "rate") / medianOf(plain, "rate"),
      unit: "x",
      atLeast,
    },
    {
      name: `${name}, text the same for`,
      value: differsAt < 0 ? 100 : (100 * differsAt) / text.length,
      unit: "%",
    },
    ...(name.startsWith("rewriting")
      ? [{ name: `${name}, lines that are the file's`, value: copied, unit: "lines" }]
      : []),
  ];
}

/** Random weights copy nothing, so a grammar dictates the reply: the file's start, with every tenth line changed. */
function dictate(model, speculate) {
  using home = scratchHome();
  using runtime = openRuntime(home, model, { speculate, threads: Number(THREADS), batch: 512 });
  const lines = sampleFile.split("\n").slice(0, 30);
  const edited = lines.map((line, index) => (index % 10 === 1 ? line.replace("fetch", "lookup") : line));
  const dictated = { schema: { const: edited.join("\n") }, sampling: { temperature: 0 } };
  const reply = runtime.generate(request([user(JSON.stringify(lines.join("\n")))], dictated), job());
  return { text: reply.text, rate: reply.usage.tokensPerSecond };
}
