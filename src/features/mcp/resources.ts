import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { type Tool, defineTool } from "../../core/tool.ts";
import { resourceOutput } from "./content.ts";
import { serverName } from "./names.ts";
import type { Server } from "./server.ts";

const LONGEST_LINE = 400;

export function resourceTools(servers: Server[]): Tool[] {
  const list = defineTool({
    name: "mcp_list_resources",
    description: "List the resources that MCP servers offer.",
    args: z.object({ server: z.string().optional() }),
    example: {},
    effects: () => [],
    run: async ({ server }, { signal }) => ({
      text: await listResources(server === undefined ? servers : [findServer(servers, server)], signal),
    }),
  });
  const read = defineTool({
    name: "mcp_read_resource",
    description: "Read a resource of an MCP server.",
    args: z.object({ server: z.string(), uri: z.string() }),
    example: { server: servers[0]?.name ?? "", uri: "file:///notes.md" },
    effects: () => [],
    async run({ server: name, uri }, { signal }) {
      const server = findServer(servers, name);
      return resourceOutput(await server.use(signal, (link) => link.read(uri, signal)), server.prepareImage);
    },
  });
  return [list, read].map((tool) => Object.assign(tool, { readsElsewhere: true }));
}

export function findServer(servers: Server[], written: string): Server {
  const server = servers.find(({ name }) => name.toLowerCase() === serverName(written).toLowerCase());
  if (server === undefined) {
    const names = servers.map(({ name }) => name).join(", ") || "none";
    throw new Failure(`there is no MCP server ${JSON.stringify(written)}. The servers are: ${names}.`);
  }
  return server;
}

export async function listResources(servers: Server[], signal: AbortSignal): Promise<string> {
  const sections = servers.map(async (server) => {
    const entries = await server.use(signal, async (link) => [
      ...(await link.list("resources", signal)),
      ...(await link.list("resourceTemplates", signal)),
    ]);
    return [
      `Server ${server.name}:`,
      ...(entries.length > 0 ? entries.map(describe) : ["no resources"]),
    ].join("\n");
  });
  return (await Promise.all(sections.map((section) => section.catch(describeError)))).join("\n\n");
}

function describe({ uri, uriTemplate, name, description }: JsonObject): string {
  const [address, ...words] = [uri ?? uriTemplate, description ?? name].filter(
    (part) => typeof part === "string",
  );
  return [address, ...words.map((text) => text.slice(0, LONGEST_LINE))].join("  ").replaceAll("\n", " ");
}
