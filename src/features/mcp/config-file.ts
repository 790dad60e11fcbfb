import { homedir } from "node:os";
import { basename, dirname } from "node:path";
import { z } from "zod";
import { type JsonEntry, entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { flag, integer, textList } from "../../config/setting.ts";
import { isJsonObject } from "../../core/json.ts";
import type { ServerAddress, ServerEntry } from "../../core/mcp-server.ts";
import { foldName } from "../../core/text.ts";

export interface McpFile {
  text: string;
  servers: ServerEntry[];
  /** The names that it turns off. */
  disabled: string[];
  warnings: string[];
}

const scalar = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
const texts = z.record(z.string(), scalar, "expected names and values in braces").default({});
const TRANSPORTS = { stdio: "stdio", http: "http", streamablehttp: "http", sse: "sse" } as const;
/** What other clients call `url`, by folded name. */
const URL_KEYS = ["serverurl", "httpurl"];
/** Other clients' keys that a server may well need. */
const UNHONOURED = ["headersHelper", "envFile"];
const FOLDER_VARIABLE = /\$\{(\w+)(?::-[^}]*)?\}/g;

/** By folded name. */
const oauthSchema = z
  .object({
    clientid: scalar.optional(),
    clientsecret: scalar.optional(),
    callbackport: integer(1, 65_535).schema.optional(),
    scope: textList.schema.optional(),
    scopes: textList.schema.optional(),
  })
  .transform((given) => ({
    clientId: given.clientid,
    clientSecret: given.clientsecret,
    callbackPort: given.callbackport,
    scope: (given.scopes ?? given.scope)?.join(" "),
  }));

/** By folded name. Other clients keep keys of their own in the same file, so unknown ones pass. */
const serverSchema = z.object({
  type: z
    .string()
    .transform(foldName)
    .pipe(z.enum(["stdio", "http", "streamablehttp", "sse"], "expected stdio, http or sse"))
    .optional(),
  command: z.string("expected the name of a program").trim().optional(),
  args: z.array(scalar, "expected a list in square brackets").default([]),
  env: texts,
  cwd: z.string().optional(),
  url: z.string().trim().optional(),
  headers: texts,
  // Some clients take a switch here.
  oauth: z.preprocess(
    (value) => (typeof value === "boolean" ? undefined : withFoldedKeys(value)),
    oauthSchema.optional(),
  ),
  disabled: flag.schema.default(false),
  enabled: flag.schema.default(true),
});

/** Reads a `.mcp.json`. It throws if the file is not JSON; a bad server costs only itself. */
export function readMcpFile(path: string, project = dirname(path)): McpFile {
  const { text, root } = readJsonDocument(path);
  const file: McpFile = { text, servers: [], disabled: [], warnings: [] };
  const sections = entriesOf(root, () => true);
  const lists = sections.filter(({ name }) => ["mcpservers", "servers"].includes(foldName(name)));
  // A plugin's file holds its servers at the top.
  const isFlat = lists.length === 0 && sections.some(({ value }) => looksLikeServer(value));
  if (
    lists.length === 0 ? sections.length > 0 && !isFlat : lists.some(({ node }) => node.type !== "object")
  ) {
    file.warnings.push(`${path}: expected {"mcpServers": {"NAME": {"command": "…"}}}`);
  }
  const seen = new Set<string>();
  const objects = lists.filter(({ node }) => node.type === "object");
  for (const entry of isFlat ? sections : objects.flatMap(({ node }) => entriesOf(node, () => true))) {
    const filled = { ...entry, value: withFolders(entry.value, project) };
    const problem = seen.has(entry.name) ? "an earlier server has that name" : addServer(file, filled);
    seen.add(entry.name);
    const ignored = file.disabled.includes(entry.name) ? [] : unhonouredIn(entry.value);
    const faults =
      problem === undefined ? ignored.map((what) => `does not get its ${what}`) : [`is left out: ${problem}`];
    for (const fault of faults) {
      const line = text.slice(0, entry.node.offset).split("\n").length;
      file.warnings.push(`${path}:${line}: the MCP server ${JSON.stringify(entry.name)} ${fault}`);
    }
  }
  return file;
}

function keyOf(written: string): string {
  return URL_KEYS.includes(foldName(written)) ? "url" : foldName(written);
}

/** A null counts as left out. */
function withFoldedKeys(value: unknown): unknown {
  if (!isJsonObject(value)) {
    return value;
  }
  const given = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(given.map(([key, field]) => [keyOf(key), field]));
}

function looksLikeServer(value: unknown): boolean {
  return isJsonObject(value) && Object.keys(value).some((key) => ["command", "url"].includes(keyOf(key)));
}

/** Fills in the folders that editors and Claude Code know by name. A variable of that name comes first. */
function withFolders(value: unknown, project: string): unknown {
  const folders = new Map([
    ["workspaceFolder", project],
    ["workspaceRoot", project],
    ["CLAUDE_PROJECT_DIR", project],
    ["workspaceFolderBasename", basename(project)],
    ["userHome", homedir()],
    ["pathSeparator", "/"],
  ]);
  const fill = (whole: string, name: string) => (name in process.env ? whole : (folders.get(name) ?? whole));
  return JSON.parse(JSON.stringify(value), (_key, field: unknown) =>
    typeof field === "string" ? field.replaceAll(FOLDER_VARIABLE, fill) : field,
  );
}

function unhonouredIn(value: unknown): string[] {
  const keys = Object.keys(value ?? {}).map(foldName);
  const inputs = new Set(JSON.stringify(value).match(/\$\{input:[^}]*\}/g));
  return [...UNHONOURED.filter((key) => keys.includes(foldName(key))), ...inputs];
}

/** Returns what is wrong with the entry, if anything is. */
function addServer(file: McpFile, { name, value }: JsonEntry): string | undefined {
  if (!isJsonObject(value)) {
    return "expected an object in braces";
  }
  const parsed = serverSchema.safeParse(withFoldedKeys(value));
  if (!parsed.success) {
    return parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; ");
  }
  if (parsed.data.disabled || !parsed.data.enabled) {
    file.disabled.push(name);
    return undefined;
  }
  const address = addressOf(parsed.data);
  if (typeof address === "string") {
    return address;
  }
  file.servers.push({ name, address, expands: true });
  return undefined;
}

function addressOf(fields: z.output<typeof serverSchema>): ServerAddress | string {
  const { type, command, args, env, cwd, url, headers, oauth } = fields;
  if (type === undefined && Boolean(command) === Boolean(url)) {
    return 'it needs either "command" or "url"';
  }
  const transport = TRANSPORTS[type ?? (command ? "stdio" : "http")];
  if (transport === "stdio") {
    return command ? { transport, command, args, env, cwd } : 'it needs "command"';
  }
  return url ? { transport, url, headers, ...(oauth && { oauth }) } : 'it needs "url"';
}
