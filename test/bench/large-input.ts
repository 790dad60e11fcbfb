import { plantLongLog, replyInOneLine, resumeAndAsk } from "../sessions/sizes.ts";
import { workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const row = (name, bytes) => ({ name: `peak memory: ${name}`, value: bytes / 1e6, unit: "MB", atMost: 300 });

/** Memory should follow what the model sees, and neither the length of a line nor that of the log. */
export default async function () {
  const reply = await replyInOneLine(1e6);
  using space = workspace();
  using server = scriptedServer(() => "Yes.");
  plantLongLog(space, 700e6);
  const outcomes = await resumeAndAsk(space, server, ["go on", "/export", "/fork", "/rollback early"]);
  if (!reply.isWhole || outcomes.some(({ ends }) => ends[0] !== "done")) {
    throw new Error(`A run failed: ${JSON.stringify(outcomes.flatMap(({ notices }) => notices))}`);
  }
  return [
    row("a reply that is one line of 1 MB", reply.peak),
    row("resume a log of 700 MB, and one turn", outcomes[0].peak),
    row("then export, fork and roll it back", outcomes.at(-1).peak),
  ];
}
