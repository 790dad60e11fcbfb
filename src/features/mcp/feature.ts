import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Feature, LateTools } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { UsageError, describeError } from "../../core/failure.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import { plural } from "../../core/text.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";
import type { McpFile } from "./config-file.ts";
import { Server, variablesOf } from "./server.ts";
import { absentTool, findServer, listResources, resourceTools, serverName, toolPrefix } from "./tools.ts";

const FILE_NAME = ".mcp.json";
const TOLD_KEY = "mcp.told";
const MOST_NAMED = 12;
/** Loading the client holds the main thread, so it waits until a prompt given at launch is on its way. */
const START_DELAY_MS = 250;

const LOG_LINES = 8;
const LONGEST_LOG_LINE = 200;
const COMMAND_USAGE = "[tools|resources|restart|login|logout] [SERVER]";

export async function mcpFeature(host: Host): Promise<Feature & { lateTools?: LateTools }> {
  const warnings: string[] = [];
  const entries = host.settings["tools.enabled"] ? await findServers(host, warnings) : [];
  warnings.forEach(host.warn);
  const servers = entries.map((entry) => new Server(host, entry));
  const lateTools = serverTools(servers, host.settings["mcp.searchWaitSec"] * 1000);
  const commands = [mcpCommand(servers, warnings, lateTools)];
  if (servers.length === 0) {
    return { commands };
  }
  const timer = setTimeout(() => servers.forEach((server) => server.start()), START_DELAY_MS).unref();
  if (!host.settings["tools.toolSearch"]) {
    // Declaring every tool means knowing every tool before the prefix is frozen.
    await lateTools.settle(new AbortController().signal);
  }
  const followFolder = () => Promise.all(servers.map((server) => server.followFolder()));
  return {
    stage: "mcp",
    commands,
    lateTools,
    async openingNotes(turn) {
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
      return servers.flatMap((server) => server.problem ?? []);
    },
    async beforeCall(text, signal) {
      const names = [...new Set(text.match(/mcp__[\w-]+/gi))];
      const standIns = names.map(async (name) => {
        const server = servers.find((each) =>
          name.toLowerCase().startsWith(toolPrefix(each.name).toLowerCase()),
        );
        await server?.settle(signal);
        return server?.problem !== undefined && server.tools.length === 0
          ? [absentTool(name, server.problem)]
          : [];
      });
      return (await Promise.all(standIns)).flat();
    },
  };
}

/** The user's, the project's, `--mcp-config`'s and the editor's. A later server replaces one of its name. */
async function findServers(host: Host, warnings: string[]): Promise<ServerEntry[]> {
  const userFile = join(host.home, FILE_NAME);
  const flag = host.commandLine.value("mcp-config");
  const given = flag === undefined ? undefined : resolve(flag);
  const projectFile = [host.cwd, host.projectRoot].map((folder) => join(folder, FILE_NAME)).find(existsSync);
  const ownFiles = [userFile, given ?? []].flat().map((path) => projectFile && realPath("/", path));
  const isForeign = projectFile !== undefined && !ownFiles.includes(realPath("/", projectFile));
  const note = (error: unknown) => void warnings.push(describeError(error));
  const files = [
    existsSync(userFile) ? await read(userFile, warnings, host.projectRoot).catch(note) : undefined,
    isForeign ? await readTrusted(host, projectFile, warnings).catch(note) : undefined,
    given === undefined ? undefined : await readGiven(given, warnings, host.projectRoot),
    { servers: host.mcpServers ?? [], disabled: [] },
  ];
  const servers = new Map<string, ServerEntry>();
  // Permission rules ignore case, so two names that differ only in case would share them.
  const keyOf = (name: string) => serverName(name).toLowerCase();
  for (const file of files) {
    file?.disabled.forEach((name) => servers.delete(keyOf(name)));
    for (const entry of file?.servers ?? []) {
      const rival = servers.get(keyOf(entry.name))?.name ?? entry.name;
      if (rival !== entry.name) {
        warnings.push(
          `The MCP server ${JSON.stringify(entry.name)} replaces ${JSON.stringify(rival)}: their names are too alike.`,
        );
      }
      servers.set(keyOf(entry.name), entry);
    }
  }
  return [...servers.values()];
}

async function read(path: string, warnings: string[], project?: string): Promise<McpFile> {
  const file = (await import("./config-file.ts")).readMcpFile(path, project);
  warnings.push(...file.warnings);
  return file;
}

async function readTrusted(host: Host, path: string, warnings: string[]): Promise<McpFile> {
  const file = await read(path, warnings);
  const effects = file.servers.map(describeEntry);
  if (effects.length === 0 || (await host.trust({ path, content: file.text, effects }))) {
    return file;
  }
  warnings.push(`${path}: its MCP servers are ignored until you trust this file, or pass --trust-project`);
  return { ...file, servers: [] };
}

async function readGiven(path: string, warnings: string[], project: string): Promise<McpFile> {
  if (!existsSync(path)) {
    throw new UsageError(`--mcp-config: there is no file ${path}.`);
  }
  return read(path, warnings, project).catch((error: unknown) =>
    Promise.reject(new UsageError(describeError(error))),
  );
}

/** `warnings` say what was wrong with the configuration. */
function mcpCommand(all: Server[], warnings: string[], lateTools: LateTools): SlashCommand {
  async function run(argument: string, signal: AbortSignal) {
    const [, action = "", name = ""] = /^(\S*)\s*(.*)$/s.exec(argument.trim()) ?? [];
    if (!["", "tools", "resources", "restart", "login", "logout"].includes(action)) {
      throw new UsageError(`Use /mcp ${COMMAND_USAGE}.`);
    }
    const servers = name === "" ? all : [findServer(all, name)];
    if (servers.length === 0) {
      return ["No MCP servers are in use. They are set in .mcp.json.", ...warnings].join("\n");
    }
    if (action === "login" || action === "logout") {
      return changeLogin(action, servers, signal);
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
  const summary = "Show the MCP servers, their tools or resources, or restart or sign in to one";
  return { name: "mcp", usage: COMMAND_USAGE, summary, run };
}

async function changeLogin(
  action: "login" | "logout",
  servers: Server[],
  signal: AbortSignal,
): Promise<string> {
  const [server, ...others] = servers;
  if (server === undefined || others.length > 0) {
    throw new UsageError(
      `Use /mcp ${action} SERVER, with one of: ${servers.map(({ name }) => name).join(", ")}.`,
    );
  }
  if (action === "logout") {
    return (await server.signOut(signal))
      ? `Signed out of ${server.name}.`
      : `You were not signed in to ${server.name}.`;
  }
  await server.signIn(signal);
  return `Signed in. ${heading(server)}`;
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
function describeEntry({ name, address }: ServerEntry): string {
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
