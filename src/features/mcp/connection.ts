// This file and oauth.ts are the only ways to the official client, which is slow to load: import them when a server starts.
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import {
  type CallToolResult,
  Client,
  InsufficientScopeError,
  ProtocolError,
  type ReadResourceResult,
  type RequestOptions,
  SSEClientTransport,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import manifest from "../../../package.json" with { type: "json" };
import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import type { ServerAddress } from "../../core/mcp-server.ts";
import { waitFor } from "../../core/waiting.ts";
import { certificateAdvice } from "../../platform/certificates.ts";
import { expandHome, isFolder, realPath } from "../../platform/paths.ts";
import type { Login } from "./oauth.ts";
import { StdioTransport } from "./stdio.ts";

interface Options {
  address: ServerAddress;
  login: Login | undefined;
  callTimeoutMs: number;
  log: (text: string) => void;
  toolsChanged: () => void;
  closed: (reason: string) => void;
}

const LISTS = {
  tools: { method: "tools/list", capability: "tools", identity: "name" },
  resources: { method: "resources/list", capability: "resources", identity: "uri" },
  resourceTemplates: { method: "resources/templates/list", capability: "resources", identity: "uriTemplate" },
} as const;
const MOST_PAGES = 1000;
const METHOD_NOT_FOUND = -32_601;
const SHUTDOWN_SECONDS = 0.5;
/** The caller's signal is the deadline for starting. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** How long a server has to ask for the new root before the model goes on. */
const ASK_AGAIN_SECONDS = 1;

/** The server has forgotten the session, so it did not act on the request. */
export class SessionLost extends Failure {}

/** One connection to one server. */
export class Connection {
  readonly #host: Host;
  readonly #options: Options;
  #client: Client | undefined;
  #transport: Transport | undefined;
  #roots: Roots | undefined;

  constructor(host: Host, options: Options) {
    this.#host = host;
    this.#options = options;
  }

  /** Older servers may exit on a request that they do not know, so their handshake is tried first. */
  async open(signal: AbortSignal): Promise<void> {
    try {
      await this.#connect("legacy", signal);
    } catch (error) {
      const failure = this.#explain(error);
      if (!(error instanceof ProtocolError) && statusOf(error) !== 400) {
        throw failure;
      }
      await this.close();
      await this.#connect("auto", signal).catch(() => Promise.reject(failure));
    }
  }

  /** Every page, each entry once. The client's own listing would refuse a whole page for one bad entry. */
  async list(kind: keyof typeof LISTS, signal: AbortSignal): Promise<JsonObject[]> {
    const { method, capability, identity } = LISTS[kind];
    const entries = new Map<unknown, JsonObject>();
    const cursors = new Set<unknown>();
    let cursor: unknown;
    while (this.#connected().getServerCapabilities()?.[capability] && cursors.size < MOST_PAGES) {
      const request = { method, params: cursor === undefined ? {} : { cursor } };
      const page: JsonObject = await this.#send(signal, (client, options) =>
        client.request(request, z.looseObject({}), options).catch(emptyIfUnknown),
      );
      for (const entry of [page[kind]].flat().filter(isJsonObject)) {
        entries.getOrInsert(entry[identity], entry);
      }
      cursor = page.nextCursor;
      if (typeof cursor !== "string" || cursors.has(cursor)) {
        break;
      }
      cursors.add(cursor);
    }
    return [...entries.values()];
  }

  call(name: string, schema: JsonObject, args: JsonObject, signal: AbortSignal): Promise<CallToolResult> {
    const toolDefinition = { name, inputSchema: { ...schema, type: "object" as const } };
    return this.#send(signal, (client, options) =>
      client.callTool({ name, arguments: args }, { ...options, toolDefinition }),
    );
  }

  read(uri: string, signal: AbortSignal): Promise<ReadResourceResult> {
    return this.#send(signal, (client, options) =>
      client.readResource({ uri }, { ...options, cacheMode: "bypass" }),
    );
  }

  async followFolder(): Promise<void> {
    await this.#roots?.follow();
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    this.#client = undefined;
    if (transport instanceof StreamableHTTPClientTransport) {
      const ended = transport.terminateSession().catch(() => undefined);
      await waitFor(ended, SHUTDOWN_SECONDS);
    }
    await transport?.close();
  }

  async #connect(mode: "legacy" | "auto", signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { address, toolsChanged, closed } = this.#options;
    const client = new Client({ name: "plank", version: manifest.version }, { versionNegotiation: { mode } });
    client.setNotificationHandler("notifications/tools/list_changed", toolsChanged);
    this.#roots = wantsRoots(address, this.#host.cwd) ? new Roots(client, this.#host) : undefined;
    this.#transport = openTransport(this.#host, this.#options);
    await client.connect(this.#transport, { timeout: LONGEST_TIMEOUT_MS });
    this.#client = client;
    // An SSE session ends with its stream. Left open, the client would wait for answers that cannot come.
    client.onerror = (error) => error instanceof SseError && void this.close();
    client.onclose = () =>
      this.#client === client && closed(this.#explain("it closed the connection").message);
  }

  async #send<Result>(
    signal: AbortSignal,
    send: (client: Client, options: RequestOptions) => Promise<Result>,
  ): Promise<Result> {
    const client = this.#connected();
    // A server reports progress only to a caller that listens.
    const patience = { timeout: this.#options.callTimeoutMs, resetTimeoutOnProgress: true, onprogress() {} };
    try {
      return await send(client, { signal, ...patience });
    } catch (error) {
      const isLost =
        statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(describeError(error)));
      throw isLost ? new SessionLost(describeError(error)) : this.#explain(error);
    }
  }

  #connected(): Client {
    if (this.#client === undefined) {
      throw new SessionLost("it closed the connection");
    }
    return this.#client;
  }

  #explain(error: unknown): Failure {
    const status = statusOf(error);
    const { address, login, callTimeoutMs } = this.#options;
    const remedy =
      login === undefined ? 'check the token in "headers"' : `run ${login.command} in a terminal`;
    if (error instanceof InsufficientScopeError) {
      return new Failure(
        `it wants more access (${error.requiredScope ?? "it does not say which"}): ${remedy}`,
      );
    }
    if (status === 401 || status === 403) {
      return new Failure(`it refused with HTTP ${status}; ${remedy}`);
    }
    const advice = certificateAdvice(error);
    if (advice !== undefined) {
      return new Failure(`${describeError(error)}. ${advice}`);
    }
    if ((status === 404 || status === 405) && address.transport === "http" && /\/sse\b/.test(address.url)) {
      return new Failure(`it refused with HTTP ${status}; an SSE server needs "type": "sse"`);
    }
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      return new Failure(`it did not answer in ${callTimeoutMs / 1000} s (mcp.callTimeoutSec)`);
    }
    const ending = this.#transport instanceof StdioTransport ? this.#transport.ending : undefined;
    return new Failure(ending ?? `${status === undefined ? "" : `HTTP ${status}: `}${describeError(error)}`);
  }
}

function openTransport(host: Host, { address, login, log }: Options): Transport {
  if (address.transport === "stdio") {
    return new StdioTransport(host, address, log);
  }
  const url = URL.parse(address.url);
  if (url === null || !/^https?:$/.test(url.protocol)) {
    throw new Failure('its "url" must start with http:// or https://');
  }
  const options = {
    requestInit: { headers: address.headers },
    redirectPolicy: "same-origin" as const,
    authProvider: login,
    fetch: login?.fetch,
  };
  return address.transport === "sse"
    ? new SSEClientTransport(url, options)
    : new StreamableHTTPClientTransport(url, options);
}

function statusOf(error: unknown): number | undefined {
  if (error instanceof SseError) {
    return error.code;
  }
  return error instanceof SdkHttpError ? error.status : undefined;
}

function emptyIfUnknown(error: unknown): JsonObject {
  if (error instanceof ProtocolError && error.code === METHOD_NOT_FOUND) {
    return {};
  }
  throw error;
}

/** Tells one server which folder the model works in. */
class Roots {
  readonly #client: Client;
  readonly #host: Host;
  /** Undefined until the server asks: one that never does has no use for them. */
  #told: string | undefined;
  #asked: (() => void) | undefined;

  constructor(client: Client, host: Host) {
    this.#client = client;
    this.#host = host;
    client.registerCapabilities({ roots: { listChanged: true } });
    client.setRequestHandler("roots/list", () => {
      this.#told = host.folder();
      this.#asked?.();
      return { roots: [{ uri: pathToFileURL(this.#told).href, name: basename(this.#told) }] };
    });
  }

  /** If the folder has moved, says so, and waits until the server has had the new one. */
  async follow(): Promise<void> {
    if (this.#told === undefined || this.#told === this.#host.folder()) {
      return;
    }
    this.#told = this.#host.folder();
    const { promise: asked, resolve: goOn } = Promise.withResolvers<void>();
    // The ping follows the answer, so its reply shows that the server has read that.
    this.#asked = () => setImmediate(() => void this.#client.ping().then(() => goOn(), goOn));
    this.#client.sendRootsListChanged().catch(goOn);
    await waitFor(asked, ASK_AGAIN_SECONDS);
    this.#asked = undefined;
  }
}

/**
 * A remote server has no use for a local path. File servers let roots replace the folders on their command
 * line, so a server that the user has pointed at another folder gets none.
 */
function wantsRoots(address: ServerAddress, start: string): boolean {
  if (address.transport !== "stdio") {
    return false;
  }
  const place = resolve(start, expandHome(address.cwd ?? "."));
  const named = address.args.map((word) => resolve(place, expandHome(word.replace(/^--?[\w-]+=/, ""))));
  return ![place, ...named].some((path) => isFolder(path) && realPath("/", path) !== start);
}
