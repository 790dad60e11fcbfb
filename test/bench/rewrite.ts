import { standIn } from "../models/standin.ts";
import { openRuntime, scratchHome } from "../support/engine.ts";
import { dictated, proseCase, rateRows, rewriteCase } from "./support/dictation.ts";
import { THREADS, alternate, median } from "./support/measure.ts";

const [LEARNING, SPECULATING, PLAIN] = [0, 1, 2];
/** A plain step costs the same whatever its token, and a little more later on, so the call's opening stands for it all. */
const PLAIN_TOKENS = 64;
const PROSE_ROUNDS = 2;

/** Speculation with the 4B stand-in, in a new home. One client's rewrite shows what batches cost, and another's is judged. */
export default async function rewrite() {
  using home = scratchHome();
  using runtime = openRuntime(home, await standIn("4B"), { threads: Number(THREADS), batch: 512 });
  runtime.addClient(SPECULATING);
  runtime.addClient(PLAIN, { speculate: false });
  const rate = (client, script, most) => dictated(runtime, client, script, most).tokensPerSecond;
  const call = rewriteCase("xml");
  const first = rate(LEARNING, call);
  const before = rate(PLAIN, call, PLAIN_TOKENS);
  const { tokensPerSecond, generatedTokens } = dictated(runtime, SPECULATING, call);
  const plain = median([before, rate(PLAIN, call, PLAIN_TOKENS)]);
  const prose = await alternate(
    PROSE_ROUNDS,
    [SPECULATING, PLAIN].map((client) => () => rate(client, proseCase)),
  );
  return [
    ...rateRows(`a rewrite of 100 lines in ${generatedTokens} tokens`, tokensPerSecond, plain, 2),
    { name: "the very first such rewrite, before any batch was timed", value: first / plain, unit: "x" },
    ...rateRows("prose", ...prose.map(median), 0.95),
    ...[2, 4, 8, 16, 32, 64].map((rows) => ({
      name: `a batch of ${rows}, as timed or estimated`,
      value: runtime.costs.ofBatch(rows),
      unit: "steps",
    })),
  ];
}
