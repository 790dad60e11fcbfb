import type { Feature, LateTools } from "../../agent/feature.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import type { Turn } from "../../core/turn.ts";
import { mcpCommand } from "./command.ts";
import { toolPrefix } from "./names.ts";
import { resourceTools } from "./resources.ts";
import { Server, type ServerParts } from "./server.ts";
import { absentTool } from "./tools.ts";

const TOLD_KEY = "mcp.told";
const MOST_NAMED = 12;
/** Loading the client holds the main thread, so it waits until a prompt given at launch is on its way. */
const START_DELAY_MS = 250;

export interface McpParts extends ServerParts {
  entries: ServerEntry[];
  remarks: string[];
  searchWaitMs: number;
}

export function mcpFeature(parts: McpParts): Feature & { lateTools?: LateTools } {
  const servers = parts.entries.map((entry) => new Server(entry, parts));
  const lateTools = serverTools(servers, parts.searchWaitMs);
  const wait = (signal: AbortSignal) => lateTools.beforeSearch("", signal);
  const commands = [mcpCommand({ servers, remarks: parts.remarks, wait })];
  if (servers.length === 0) {
    return { commands };
  }
  const timer = setTimeout(() => servers.forEach((server) => server.start()), START_DELAY_MS).unref();
  const followFolder = () => Promise.all(servers.map((server) => server.followFolder()));
  return {
    stage: "mcp",
    commands,
    lateTools,
    async beforeTurn(turn) {
      const text = introduce(servers, turn);
      if (text !== undefined && turn.conversation.state(TOLD_KEY) !== text) {
        turn.conversation.append({ type: "note", text });
        turn.conversation.setState(TOLD_KEY, text);
      }
    },
    // Before the call, for a move by `/new` or a resume. After it, for a move that the call made.
    async aroundCall(call, next) {
      await followFolder();
      return next(call).finally(followFolder);
    },
    survivesCompaction: (turn) => introduce(servers, turn),
    async close() {
      clearTimeout(timer);
      await Promise.all(servers.map((server) => server.stop()));
    },
  };
}

function introduce(servers: Server[], { subagent }: Turn): string | undefined {
  const names = servers.map(({ name }) => name).filter((name) => subagent?.permits(toolPrefix(name)) ?? true);
  const listed = names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? " and more" : "");
  return names.length > 0 ? `MCP servers: ${listed}. Find their tools with tool_search.` : undefined;
}

function serverTools(servers: Server[], searchWaitMs: number): LateTools {
  const resources = servers.length > 0 ? resourceTools(servers) : [];
  return {
    current: () => [...resources, ...servers.flatMap((server) => server.tools)],
    async settle(signal) {
      await Promise.all(servers.map((server) => server.settle(signal)));
    },
    async beforeSearch(query, signal) {
      const words = query.toLowerCase().split(/__|[^\w-]/);
      const waits = servers.map((server) => {
        server.start();
        // A server that hangs costs all searches together one wait, unless it is the one asked for.
        const spent = server.state === "starting" ? performance.now() - server.startedAt : 0;
        const patience = AbortSignal.timeout(Math.max(0, Math.round(searchWaitMs - spent)));
        return server.settle(
          words.includes(server.name.toLowerCase()) ? signal : AbortSignal.any([signal, patience]),
        );
      });
      await Promise.all(waits);
      return servers.flatMap((server) => server.trouble ?? []);
    },
    async beforeCall(text, signal) {
      const names = [...new Set(text.match(/mcp__[\w-]+/gi))];
      const standIns = names.map(async (name) => {
        const server = servers.find((each) =>
          name.toLowerCase().startsWith(toolPrefix(each.name).toLowerCase()),
        );
        await server?.settle(signal);
        return server?.trouble !== undefined && server.tools.length === 0
          ? [absentTool(name, server.trouble)]
          : [];
      });
      return (await Promise.all(standIns)).flat();
    },
  };
}
