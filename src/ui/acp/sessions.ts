import { isAbsolute } from "node:path";
import type {
  AgentContext,
  LoadSessionRequest,
  McpServer,
  NewSessionRequest,
} from "@agentclientprotocol/sdk";
import type { Connect } from "../../core/driver.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import { isFolder } from "../../platform/paths.ts";
import { asRequestError, badRequest, notFound } from "./errors.ts";
import { Feed } from "./feed.ts";
import { ModelLock } from "./model-lock.ts";
import { editorPerson } from "./person.ts";
import { EditorSession } from "./session.ts";

/** The sessions that the editor has open, each with an agent of its own. */
export class SessionTable {
  showsNotices = false;
  readonly #connector: (storedId: string | undefined) => Connect;
  readonly #sessions = new Map<string, EditorSession>();
  readonly #modelLock = new ModelLock();

  constructor(connector: (storedId: string | undefined) => Connect) {
    this.#connector = connector;
  }

  async create(request: NewSessionRequest, client: AgentContext): Promise<string> {
    const session = await this.#open(request, client, undefined);
    // The editor drops updates for a session until the response has given it the id.
    setTimeout(() => session.begin(), 0);
    return session.id;
  }

  /** The whole conversation is sent before this returns, as the protocol requires. */
  async load(request: LoadSessionRequest, client: AgentContext): Promise<void> {
    const session = this.find(request.sessionId) ?? (await this.#open(request, client, request.sessionId));
    session.replay();
    session.begin();
  }

  find(id: string): EditorSession | undefined {
    return this.#sessions.get(id);
  }

  require(id: string): EditorSession {
    const session = this.find(id);
    if (session === undefined) {
      throw notFound(`There is no open session "${id}".`);
    }
    return session;
  }

  async close(id: string): Promise<void> {
    const session = this.require(id);
    this.#sessions.delete(id);
    await session.close();
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.#sessions.keys()].map((id) => this.close(id)));
  }

  async #open(request: NewSessionRequest, client: AgentContext, storedId: string | undefined) {
    const { cwd, mcpServers } = request;
    requireFolder(cwd);
    const feed = new Feed(client, cwd, this.showsNotices);
    const connection = {
      cwd,
      emit: feed.emit,
      person: editorPerson(feed),
      mcpServers: mcpServers.flatMap(toServerEntry),
    };
    const driver = await this.#connector(storedId)(connection).catch((error: unknown) => {
      throw asRequestError(error);
    });
    const session = new EditorSession(driver, feed, this.#modelLock);
    // Resuming takes the opening of an id too, and the editor would then use a name that no update carries.
    if (storedId !== undefined && storedId !== session.id) {
      await driver.close();
      throw notFound(`There is no session "${storedId}".`);
    }
    this.#sessions.set(session.id, session);
    return session;
  }
}

function requireFolder(cwd: string): void {
  if (!isAbsolute(cwd) || !isFolder(cwd)) {
    throw badRequest(`The session's cwd must be the absolute path of a folder, and ${cwd} is not.`);
  }
}

/** Nothing for a kind of server that plank did not say it takes. */
function toServerEntry(server: McpServer): ServerEntry[] {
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
