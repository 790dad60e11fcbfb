import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Host } from "../../agent/host.ts";
import type { Image } from "../../core/conversation.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { type Validator, compileSchema } from "../../core/json-schema.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { formatBytes } from "../../core/text.ts";
import { type Tool, type ToolOutput, declareTool, defineTool, failedCall } from "../../core/tool.ts";
import { scaleImage } from "../documents/scale.ts";
import { plainText, simplifySchema } from "./schema.ts";
import type { Server } from "./server.ts";

const MCP_LIST_RESOURCES = declareTool("mcp_list_resources", {
  kind: "lookup",
  aliases: "list_mcp_resources",
});
const MCP_READ_RESOURCE = declareTool("mcp_read_resource", { kind: "lookup", aliases: "read_mcp_resource" });

const LONGEST_DESCRIPTION = 2000;
const MOST_TOOLS = 2000;

const LONGEST_LINE = 400;

/** Images pass no cap on results, so they have their own. */
const MOST_IMAGES = 4;

/** The longest tool name that every provider takes. */
const LONGEST_NAME = 64;
const LONGEST_SERVER = 32;

/** A server's tools as plank's own. One that is malformed is named and left out. */
export function toolsOf(server: Server, definitions: JsonObject[]): Tool[] {
  if (definitions.length > MOST_TOOLS) {
    server.report(`only its first ${MOST_TOOLS} tools are used`);
  }
  return definitions.slice(0, MOST_TOOLS).flatMap((definition) => {
    try {
      return [remoteTool(server, definition)];
    } catch (error) {
      server.report(
        `the tool ${plainText(String(JSON.stringify(definition.name)), 80)} is left out: ${describeError(error)}`,
      );
      return [];
    }
  });
}

function remoteTool(server: Server, definition: JsonObject): Tool {
  const { name: original, inputSchema: schema = {}, annotations } = definition;
  if (typeof original !== "string" || original === "") {
    throw new Failure("it has no name");
  }
  if (!isJsonObject(schema) || (schema.type ?? "object") !== "object") {
    throw new Failure("its inputSchema does not describe an object");
  }
  const name = toolName(server.name, original);
  const words = [definition.description, definition.title].find((text) => typeof text === "string") ?? "";
  const parameters = simplifySchema(schema);
  const onlyReads = isJsonObject(annotations) && annotations.readOnlyHint === true;
  let validator: Promise<Validator> | undefined;
  return {
    spec: { name, description: plainText(words, LONGEST_DESCRIPTION), parameters },
    example: exampleOf(parameters),
    readsElsewhere: onlyReads,
    bind: (args) => ({
      effects: onlyReads ? [] : [{ kind: "unknown" }],
      async stage({ signal }) {
        const problem = (await (validator ??= validatorFor(server, name, schema)))(args);
        if (problem !== undefined) {
          throw new Failure(`${name} was not run: ${problem}.\nExpected: ${JSON.stringify(parameters)}`);
        }
        const send = () =>
          server.use(signal, (connection) => connection.call(original, schema, args, signal));
        return { run: async () => toolOutput(await send(), server.host) };
      },
    }),
  };
}

async function validatorFor(server: Server, name: string, schema: JsonObject): Promise<Validator> {
  try {
    return await compileSchema({ type: "object", ...schema }, `the schema of ${name}`);
  } catch (error) {
    server.report(`${plainText(describeError(error), 300)}; only the server checks its arguments`);
    return () => undefined;
  }
}

function exampleOf({ required }: JsonObject): JsonObject {
  return Object.fromEntries([required ?? []].flat().map((key: unknown) => [String(key), "…"]));
}

/** Stands in for a tool of a server that is not there, so that the call is answered with the reason. */
export function absentTool(name: string, problem: string): Tool {
  return {
    spec: { name, description: "", parameters: { type: "object" } },
    example: {},
    bind: () => ({ effects: [], stage: () => Promise.reject(new Failure(`${problem} Tell the user.`)) }),
  };
}

export function resourceTools(servers: Server[]): Tool[] {
  const list = defineTool({
    name: MCP_LIST_RESOURCES,
    description: "List the resources that MCP servers offer.",
    args: z.object({ server: z.string().optional() }),
    example: {},
    readsElsewhere: true,
    effects: () => [],
    run: async ({ server }, { signal }) => ({
      text: await listResources(server === undefined ? servers : [findServer(servers, server)], signal),
    }),
  });
  const read = defineTool({
    name: MCP_READ_RESOURCE,
    description: "Read a resource of an MCP server.",
    args: z.object({ server: z.string(), uri: z.string() }),
    example: { server: servers[0]?.name ?? "", uri: "file:///notes.md" },
    readsElsewhere: true,
    effects: () => [],
    async run({ server: name, uri }, { signal }) {
      const server = findServer(servers, name);
      const { contents } = await server.use(signal, (connection) => connection.read(uri, signal));
      return toolOutput(
        { content: contents.map((resource) => ({ type: "resource", resource })) },
        server.host,
      );
    },
  });
  return [list, read];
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
    const entries = await server.use(signal, async (connection) => [
      ...(await connection.list("resources", signal)),
      ...(await connection.list("resourceTemplates", signal)),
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

async function toolOutput(result: CallToolResult, host: Host): Promise<ToolOutput> {
  const { content, structuredContent, isError } = result;
  const images: Image[] = [];
  const parts: string[] = [];
  for (const block of content) {
    const base64 = images.length < MOST_IMAGES ? imageIn(block) : undefined;
    const image = base64 && (await prepareImage(base64, host));
    images.push(...(image ? [image] : []));
    parts.push(image ? `[image ${images.length}]` : describeBlock(block));
  }
  // A server that sends structured content usually repeats it as text.
  if (structuredContent !== undefined && !content.some(({ type }) => type === "text")) {
    parts.push(JSON.stringify(structuredContent));
  }
  const text = parts.join("\n") || "(no output)";
  return {
    ...(isError ? failedCall(text) : { text }),
    ...(images.length > 0 ? { images } : {}),
  };
}

/** Undefined for an image that is damaged, which would fail every later request. */
async function prepareImage(base64: string, { settings }: Host): Promise<Image | undefined> {
  const scaling = scaleImage(Buffer.from(base64, "base64"), "It", settings["images.maxTokens"]);
  return (await scaling.catch(() => undefined))?.image;
}

function imageIn(block: ContentBlock): string | undefined {
  if (
    block.type === "resource" &&
    "blob" in block.resource &&
    block.resource.mimeType?.startsWith("image/")
  ) {
    return block.resource.blob;
  }
  return block.type === "image" ? block.data : undefined;
}

function describeBlock(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `Resource ${block.uri} (${block.name}); read it with mcp_read_resource.`;
    case "resource": {
      const { resource } = block;
      return "text" in resource ? resource.text : describeBytes(resource.blob, resource.mimeType);
    }
    default:
      return describeBytes(block.data, block.mimeType);
  }
}

function describeBytes(base64: string, mediaType = "binary data"): string {
  const bytes = Buffer.from(base64, "base64");
  return /^text\/|json$|xml$/.test(mediaType)
    ? bytes.toString()
    : `[${mediaType}, ${formatBytes(bytes.length)}, not shown]`;
}

/** Holds no `__` and ends in no `_`, so that one server's tools can never pass for another's in a rule. */
export function serverName(written: string): string {
  const plain = written.replaceAll(/[^A-Za-z0-9-]+/g, "_").slice(0, LONGEST_SERVER);
  return plain.replaceAll(/^_|_$/g, "") || `server_${shortHash(written)}`;
}

export function toolPrefix(server: string): string {
  return `mcp__${server}__`;
}

/** A name that had to change carries a hash of the original, so it is the same in every run and takes no other's place. */
export function toolName(server: string, original: string): string {
  const name = toolPrefix(server) + original;
  if (/^[\w-]+$/.test(name) && name.length <= LONGEST_NAME) {
    return name;
  }
  const hash = shortHash(original);
  return `${name.replaceAll(/[^\w-]/g, "_").slice(0, LONGEST_NAME - hash.length - 1)}_${hash}`;
}

function shortHash(text: string): string {
  return Bun.hash.crc32(text).toString(36);
}
