import { isAbsolute } from "node:path";
import type {
  AgentContext,
  ContentBlock,
  LoadSessionRequest,
  McpServer,
  NewSessionRequest,
  StopReason,
} from "@agentclientprotocol/sdk";
import type { Connect, Driver } from "../../core/driver.ts";
import type { EndReason } from "../../core/events.ts";
import { Failure } from "../../core/failure.ts";
import type { ServerEntry } from "../../core/mcp-server.ts";
import { isFolder } from "../../platform/paths.ts";
import { asRequestError, badRequest, notFound } from "./errors.ts";
import { Feed } from "./feed.ts";
import { ModelLock } from "./model-lock.ts";
import { editorPerson } from "./person.ts";
import { PastedImages, type Prompt, readPrompt } from "./prompt.ts";

/** These would end the agent, or put another session under the id that the editor holds. */
const EDITORS_OWN = ["new", "resume", "fork", "quit", "exit"];
const STOP_REASONS: Record<Exclude<EndReason, "error">, StopReason> = {
  done: "end_turn",
  interrupted: "cancelled",
  max_steps: "max_turn_requests",
  loop: "max_turn_requests",
};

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

/** One of the editor's threads. Its id is that of plank's stored session. */
class EditorSession {
  readonly id: string;
  readonly #driver: Driver;
  readonly #feed: Feed;
  readonly #modelLock: ModelLock;
  #cancelling = new AbortController();
  #turn: Promise<unknown> | undefined;

  constructor(driver: Driver, feed: Feed, modelLock: ModelLock) {
    this.id = driver.conversation().id;
    this.#driver = driver;
    this.#feed = feed;
    this.#modelLock = modelLock;
    feed.folder = () => driver.cwd;
  }

  /** Sends the commands, and what plank had to say while the session opened. */
  begin(): void {
    const availableCommands = this.#driver
      .commands()
      .filter(({ name }) => !EDITORS_OWN.includes(name))
      .map(({ name, summary, usage }) => ({
        name,
        description: summary,
        input: usage === undefined ? undefined : { hint: usage },
      }));
    this.#feed.open(this.id);
    this.#feed.send({ sessionUpdate: "available_commands_update", availableCommands });
  }

  replay(): void {
    this.#feed.replay(this.id, this.#driver.conversation().messages());
  }

  async prompt(blocks: ContentBlock[], request: AbortSignal): Promise<StopReason> {
    if (this.#turn !== undefined) {
      throw badRequest("This session is still answering a prompt. Cancel that one first.");
    }
    using images = new PastedImages();
    const prompt = readPrompt(blocks.map((block, index) => images.asLink(block, index)));
    this.#cancelling = new AbortController();
    const turn = this.#answer(prompt, AbortSignal.any([request, this.#cancelling.signal]));
    this.#turn = turn.catch(() => undefined);
    try {
      return await turn;
    } finally {
      this.#turn = undefined;
    }
  }

  cancel(): void {
    this.#cancelling.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    const closing = this.#closeAfterTurn();
    this.#modelLock.vacate(this.#driver, closing);
    await closing;
  }

  async #closeAfterTurn(): Promise<void> {
    await this.#turn;
    this.#feed.close();
    await this.#driver.close();
  }

  async #answer({ text, attached }: Prompt, signal: AbortSignal): Promise<StopReason> {
    const driver = this.#driver;
    const command = /^\/([\w:-]+)(?:\s|$)/.exec(text)?.[1]?.toLowerCase();
    if (command !== undefined && EDITORS_OWN.includes(command)) {
      throw badRequest(`/${command} is not available here. Use the editor to open and close threads.`);
    }
    const before = driver.conversation().messages().at(-1);
    const submit = () => driver.submit(text, signal, attached);
    this.#feed.startTurn(signal);
    const reason = await this.#withModelLockIfNeeded(command, signal, submit);
    const error = this.#feed.endTurn(driver.status());
    if (signal.aborted || reason === undefined) {
      return "cancelled";
    }
    if (reason === "error") {
      throw asRequestError(new Failure(error ?? "The prompt failed.", driver.exitStatus));
    }
    const last = driver.conversation().messages().at(-1);
    const cutShort = last !== before && last?.type === "assistant" && last.stop === "length";
    return reason === "done" && cutShort ? "max_tokens" : STOP_REASONS[reason];
  }

  async #withModelLockIfNeeded(
    command: string | undefined,
    signal: AbortSignal,
    submit: () => Promise<EndReason>,
  ) {
    const driver = this.#driver;
    if (driver.commands().some(({ name, immediate }) => immediate && name === command)) {
      return submit();
    }
    // Idle work may load the model too, so it starts while the lock is still held.
    const work = () => submit().finally(() => driver.idle());
    if (!driver.local && command !== "model") {
      return work();
    }
    if (this.#modelLock.busy) {
      this.#feed.emit({ type: "notice", text: "Waiting for another thread to finish with the model." });
    }
    return this.#modelLock.use(driver, signal, work);
  }
}
