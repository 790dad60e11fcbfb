import { configure, mock } from "../mcp/support.ts";
import { runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { alternate, medianOf } from "./support/measure.ts";
import { countQwenTokens } from "./support/qwen-tokens.ts";

const ROUNDS = 40;

/** The first request with 200 MCP tools on four servers, beside the first request with none. */
export default async function mcp() {
  using bare = workspace();
  using loaded = workspace();
  const names = ["github", "tickets", "database", "browser"];
  configure(loaded, Object.fromEntries(names.map((name) => [name, mock({ count: 49 })])));
  const contenders = [() => firstRequest(bare), () => firstRequest(loaded)];
  await alternate(1, contenders);
  const [without, withServers] = await alternate(ROUNDS, contenders);
  const [few, many] = await countQwenTokens([without[0].request, withServers[0].request]);
  const [before, after] = [medianOf(without, "time"), medianOf(withServers, "time")];
  return [
    { name: "first request, growth with 200 tools", value: many - few, unit: "tokens", atMost: 99 },
    { name: "time to the first request, no servers", value: before, unit: "ms" },
    { name: "time to the first request, 200 tools", value: after, unit: "ms" },
    { name: "time to the first request, ratio", value: after / before, unit: "x", atMost: 1.1 },
  ];
}

async function firstRequest(space) {
  let arrived;
  using server = scriptedServer(() => {
    arrived ??= performance.now();
    return "Done.";
  });
  const started = performance.now();
  await runPlank(space, [...server.args, "-p", "Go"]);
  return { time: arrived - started, request: server.requests[0] };
}
