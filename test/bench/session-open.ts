import { createSession, openSession } from "../../src/session/keeper.ts";
import { assistant, readCall, result, storeIn } from "../sessions/logs.ts";
import { workspace } from "../support/plank.ts";

const ROUNDS = 9;

/** Opening a session should cost in step with its length. Process start is left out, since it would hide that. */
export default async function (): Promise<
  { name: string; value: number; unit: string; atMost?: number; atLeast?: number }[]
> {
  using space = workspace();
  const store = storeIn(space);
  const short = await write(store, 1000);
  const long = await write(store, 10_000);
  for (let round = 0; round < ROUNDS; round++) {
    for (const log of [short, long]) {
      Bun.gc(true);
      const started = performance.now();
      const session = await openSession(store, log.id);
      log.times.push(performance.now() - started);
      await session.journal.close();
    }
  }
  const [shortTime, longTime] = [short, long].map(({ times }) => median(times));
  return [
    { name: "session: store one entry", value: long.appendTime, unit: "ms" },
    { name: "session: open 1,000 entries", value: shortTime, unit: "ms" },
    { name: "session: open 10,000 entries", value: longTime, unit: "ms" },
    { name: "session: open 10,000 against 1,000", value: longTime / shortTime, unit: "×", atMost: 12 },
  ];
}

async function write(store, entries) {
  const session = createSession(store);
  const tokens = Array.from({ length: 200 }, (_, index) => index * 701);
  const trace = { key: "bench", offset: 0, framed: tokens, sampled: tokens.slice(0, 40) };
  const started = performance.now();
  for (let step = 0; step < entries / 2; step++) {
    session.append({ ...assistant("Reading.", [readCall(`call_${step}`)]), trace });
    session.append(result(`call_${step}`, `line ${step} of a source file\n`.repeat(30)));
  }
  const appendTime = (performance.now() - started) / entries;
  await session.journal.close();
  return { id: session.id, appendTime, times: [] };
}

function median(values) {
  return values.toSorted((left, right) => left - right)[values.length >> 1];
}
