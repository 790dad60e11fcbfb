import type { McpServer } from "@agentclientprotocol/sdk";
import type { ServerEntry } from "../../core/mcp-server.ts";

/** Nothing for a kind of server that plank did not say it takes. */
export function toServerEntry(server: McpServer): ServerEntry[] {
  const { name } = server;
  if ("command" in server) {
    const { command, args, env } = server;
    return [{ name, address: { transport: "stdio", command, args, env: toRecord(env) }, expands: false }];
  }
  if ("url" in server) {
    const { type: transport, url, headers } = server;
    return [{ name, address: { transport, url, headers: toRecord(headers) }, expands: false }];
  }
  return [];
}

function toRecord(pairs: { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}
