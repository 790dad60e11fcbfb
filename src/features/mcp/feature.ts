import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import type { Feature, LateTools } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { UsageError, describeError } from "../../core/failure.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import { realPath } from "../../platform/paths.ts";
import { scaleImage } from "../documents/images/scale.ts";
import { describeEntry } from "./command.ts";
import type { McpFile } from "./config-file.ts";
import { mcpFeature } from "./mcp.ts";
import { serverName } from "./names.ts";

const FILE_NAME = ".mcp.json";

export async function wireMcp(host: Host): Promise<Feature & { lateTools?: LateTools }> {
  const { settings } = host;
  const warn = (text: string) => host.emit({ type: "notice", level: "warning", text });
  const remarks: string[] = [];
  const entries = settings["tools.enabled"] ? await findServers(host, remarks) : [];
  remarks.forEach(warn);
  const feature = mcpFeature({
    entries,
    remarks,
    warn,
    prepareImage: async (bytes) => (await scaleImage(bytes, "It", settings["images.maxTokens"])).image,
    folder: host.cwd,
    workingFolder: () => host.folder(),
    version: manifest.version,
    environment: process.env,
    startTimeoutMs: Math.round(settings["mcp.startTimeoutSec"] * 1000),
    searchWaitMs: settings["mcp.searchWaitSec"] * 1000,
    callTimeoutMs: Math.round(settings["mcp.callTimeoutSec"] * 1000),
  });
  if (!settings["tools.toolSearch"]) {
    // Declaring every tool means knowing every tool before the prefix is frozen.
    await feature.lateTools?.settle(new AbortController().signal);
  }
  return feature;
}

/** The user's, the project's, `--mcp-config`'s and the editor's. A later server replaces one of its name. */
async function findServers(host: Host, remarks: string[]): Promise<ServerEntry[]> {
  const userFile = join(host.home, FILE_NAME);
  const flag = host.commandLine.value("mcp-config");
  const given = flag === undefined ? undefined : resolve(flag);
  const projectFile = [host.cwd, host.projectRoot].map((folder) => join(folder, FILE_NAME)).find(existsSync);
  const ownFiles = [userFile, given ?? []].flat().map((path) => projectFile && realPath("/", path));
  const isForeign = projectFile !== undefined && !ownFiles.includes(realPath("/", projectFile));
  const note = (error: unknown) => void remarks.push(describeError(error));
  const files = [
    existsSync(userFile) ? await read(userFile, remarks).catch(note) : undefined,
    isForeign ? await readTrusted(host, projectFile, remarks).catch(note) : undefined,
    given === undefined ? undefined : await readGiven(given, remarks),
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
        remarks.push(
          `The MCP server ${JSON.stringify(entry.name)} replaces ${JSON.stringify(rival)}: their names are too alike.`,
        );
      }
      servers.set(keyOf(entry.name), entry);
    }
  }
  return [...servers.values()];
}

async function read(path: string, remarks: string[]): Promise<McpFile> {
  const file = (await import("./config-file.ts")).readMcpFile(path);
  remarks.push(...file.warnings);
  return file;
}

async function readTrusted(host: Host, path: string, remarks: string[]): Promise<McpFile> {
  const file = await read(path, remarks);
  const effects = file.servers.map(describeEntry);
  if (effects.length === 0 || (await host.trust({ path, content: file.text, effects }))) {
    return file;
  }
  remarks.push(`${path}: its MCP servers are ignored until you trust this file, or pass --trust-project`);
  return { ...file, servers: [] };
}

async function readGiven(path: string, remarks: string[]): Promise<McpFile> {
  if (!existsSync(path)) {
    throw new UsageError(`--mcp-config: there is no file ${path}.`);
  }
  return read(path, remarks).catch((error: unknown) => Promise.reject(new UsageError(describeError(error))));
}
