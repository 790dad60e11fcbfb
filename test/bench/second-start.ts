import { alternate, medianOf } from "./support/measure.ts";
import { REPLY_TOKENS, openWarmPair } from "./support/warm-pair.ts";

const ROUNDS = 5;

/** A second `plank -p` against pi on a llama-server that is already running and has seen pi's prompt. */
export default async function secondStart() {
  await using pair = await openWarmPair();
  const [[first], [firstOfPi]] = await alternate(1, [pair.plank, pair.pi]);
  const runs = await alternate(ROUNDS, [pair.plank, pair.pi]);
  const both = (name, key, unit) => [
    { name: `${name}, plank`, value: medianOf(runs[0], key), unit },
    { name: `${name}, pi`, value: medianOf(runs[1], key), unit },
  ];
  const compare = (name, key) => {
    const [ours, theirs] = both(name, key, "s");
    return [ours, theirs, { name: `${name}, ratio`, value: ours.value / theirs.value, unit: "x", atMost: 1 }];
  };
  return [
    { name: "the very first run, plank", value: first.exit, unit: "s" },
    { name: "the very first run, pi", value: firstOfPi.exit, unit: "s" },
    ...both("prefilled", "prefilled", "tokens"),
    ...compare("first token", "firstToken"),
    ...compare(`exit after ${REPLY_TOKENS} tokens`, "exit"),
  ];
}
