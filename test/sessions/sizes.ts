// Runs on a long log and on a long line, for a test at a small size and for the benchmark at full size.
import { appendFileSync } from "node:fs";
import { peakMemory } from "../bench/support/measure.ts";
import { spawnPlank, startJson, workspace } from "../support/plank.ts";
import { chunk, eventStream, scriptedServer } from "../support/scripted-server.ts";
import { assistant, plantLog, prefix, readCall, result, user } from "./logs.ts";

export const LONG_LOG_ID = "aaaaaaaaaaaa";
const STEPS_BETWEEN_COMPACTIONS = 40;

/** A log of about `bytes`, as a long session leaves it. Its checkpoint "early" follows the first prompt. */
export function plantLongLog(space, bytes) {
  const time = new Date().toISOString();
  const header = { type: "session", version: 1, id: LONG_LOG_ID, created: time, project: space.cwd };
  const path = plantLog(space, LONG_LOG_ID, `${JSON.stringify(header)}\n`);
  let id = 0;
  const write = (changes) => {
    const lines = changes.map(
      (change) => `${JSON.stringify({ id: ++id, parent: id - 1, time, ...change })}\n`,
    );
    appendFileSync(path, lines.join(""));
    return lines.reduce((sum, line) => sum + line.length, 0);
  };
  const said = (message) => ({ type: "message", message });
  const tokens = Array.from({ length: 100 }, (_, index) => index * 701);
  const trace = { key: "long", offset: 0, framed: tokens, sampled: tokens.slice(0, 40) };
  const step = (_, index) => [
    said({ ...assistant("Reading.", [readCall(`call_${index}`)]), trace }),
    said(result(`call_${index}`, `line ${id + index} of a source file\n`.repeat(150))),
    { type: "state", key: "steps", value: id + index },
  ];
  let written = write([{ type: "prefix", prefix }, said(user("the first prompt"))]);
  written += write([said(assistant("Begun.")), { type: "checkpoint", name: "early" }]);
  while (written < bytes) {
    const compaction = { type: "rebuild", reason: "compaction", messages: [user("the summary")] };
    written += write([...Array.from({ length: STEPS_BETWEEN_COMPACTIONS }, step).flat(), compaction]);
  }
  write([said(user("the last prompt")), said(assistant("Ended."))]);
}

/** Resumes the session and sends each input. Gives the events of each, with the peak memory so far. */
export async function resumeAndAsk(space, server, inputs, flags = []) {
  await using plank = startJson(space, [...server.args, "--continue", ...flags]);
  const outcomes = [];
  for (const input of inputs) {
    outcomes.push({ ...(await plank.ask(input)), peak: peakMemory(plank.child.pid) });
  }
  return outcomes;
}

/** Streams one line of about `bytes` that never repeats, four characters at a time. */
export async function replyInOneLine(bytes) {
  const words = Array.from({ length: bytes / 8 }, (_, index) => `w${index}.`.padEnd(8));
  const line = words.join("");
  using space = workspace();
  using server = scriptedServer(() =>
    eventStream([...line.match(/.{1,4}/gs).map((content) => chunk({ content })), chunk({}, "stop")]),
  );
  // The console holds every piece until the reply ends, and then stays to be measured.
  const child = spawnPlank(space, [...server.args, "--ui", "console"], { stdin: "pipe" });
  await child.stdin.write("go\n");
  await child.stdin.flush();
  const output = child.stdout.text();
  let markers = "";
  for await (const piece of child.stderr
    .pipeThrough(new TextDecoderStream())
    .values({ preventCancel: true })) {
    markers += piece;
    if (markers.match(/WAITING/g)?.length === 2) {
      break;
    }
  }
  const peak = peakMemory(child.pid);
  await child.stdin.end();
  await child.exited;
  return { isWhole: (await output) === `${line}\n`, peak };
}
