import type { LateTools } from "../../agent/feature.ts";
import { UsageError } from "../../core/failure.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import { plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { type Server, variablesOf } from "./server.ts";
import { findServer, listResources } from "./tools.ts";

const LOG_LINES = 8;
const LONGEST_LOG_LINE = 200;
const USAGE = "[tools|resources|restart] [SERVER]";

/** `warnings` say what was wrong with the configuration. */
export function mcpCommand(servers: Server[], warnings: string[], lateTools: LateTools): SlashCommand {
  return {
    name: "mcp",
    usage: USAGE,
    summary: "Show the MCP servers, their tools or resources, or restart one",
    run: (argument, signal) => run(servers, warnings, lateTools, argument, signal),
  };
}

async function run(
  all: Server[],
  warnings: string[],
  lateTools: LateTools,
  argument: string,
  signal: AbortSignal,
) {
  const [, action = "", name = ""] = /^(\S*)\s*(.*)$/s.exec(argument.trim()) ?? [];
  if (!["", "tools", "resources", "restart"].includes(action)) {
    throw new UsageError(`Use /mcp ${USAGE}.`);
  }
  const servers = name === "" ? all : [findServer(all, name)];
  if (servers.length === 0) {
    return ["No MCP servers are in use. They are set in .mcp.json.", ...warnings].join("\n");
  }
  if (action === "resources") {
    return listResources(servers, signal);
  }
  if (action === "restart") {
    await Promise.all(servers.map((server) => server.stop()));
  }
  // Servers that are starting get the moment that a search gives them.
  await lateTools.beforeSearch("", signal);
  return [...servers.flatMap(action === "tools" ? describeTools : describeState), ...warnings].join("\n");
}

function heading({ name, entry, state, reason, tools }: Server): string {
  const detail = {
    idle: "",
    starting: "",
    ready: `, ${plural(tools.length, "tool")}`,
    failed: `: ${reason}`,
  };
  return `${name} (${entry.address.transport}) ${state}${detail[state]}`;
}

function describeState(server: Server): string[] {
  const log = server.log.split("\n").filter((line) => line.trim() !== "");
  return [
    heading(server),
    ...[...server.warnings].map((warning) => `  ${warning}`),
    ...log.slice(-LOG_LINES).map((line) => `  | ${line.slice(-LONGEST_LOG_LINE)}`),
  ];
}

function describeTools(server: Server): string[] {
  return [
    heading(server),
    ...server.tools.map(({ spec }) => `  ${spec.name}  ${spec.description.slice(0, 80)}`),
  ];
}

/** All that trusting an entry allows, as it is written, with no variable's value in it. */
export function describeEntry({ name, address }: ServerEntry): string {
  const quote = (text: string) => (/^[\w@%+=:,./${}-]+$/.test(text) ? text : JSON.stringify(text));
  const pairs = (record: Record<string, string>) => Object.entries(record).map((pair) => pair.join("="));
  const action =
    address.transport === "stdio"
      ? `run ${[...pairs(address.env), address.command, ...address.args].map(quote).join(" ")}${address.cwd ? ` in ${quote(address.cwd)}` : ""}, outside the sandbox,`
      : `connect to ${quote(address.url)}`;
  const variables = variablesOf(address).map((variable) => `$${variable}`);
  const given = variables.length > 0 ? `, and give it your ${variables.join(", ")}` : "";
  return `${action} as the MCP server ${quote(name)}${given}`;
}
