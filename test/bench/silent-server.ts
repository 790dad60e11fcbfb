import { runJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

/** Past the five minutes after which the runtime's own `fetch` gives up. */
const SILENCE_MS = 310_000;

/** A slow server's prefill, at full length. It takes over five minutes and no CPU. */
export default async function silentServer() {
  using space = workspace();
  using server = scriptedServer(() => Bun.sleep(SILENCE_MS).then(() => "Late."));
  const run = await runJson(space, server.args, ["go"]);
  if (run.text !== "Late.") {
    throw new Error(`The late answer was lost: ${run.notices.join(" ")}`);
  }
  return [
    {
      name: "requests sent to a server silent for 310 s",
      value: server.requests.length,
      unit: "",
      atMost: 1,
    },
  ];
}
