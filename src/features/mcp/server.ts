import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { ServerAddress, ServerEntry } from "../../core/mcp-server.ts";
import type { Tool } from "../../core/tool.ts";
import { untilAborted } from "../../core/waiting.ts";
import { maskFileValues } from "../../platform/secrets.ts";
import type { Connection } from "./connection.ts";
import type { Login } from "./oauth.ts";
import { serverName, toolsOf } from "./tools.ts";

const KEPT_LOG = 4000;
const LONGEST_REASON = 500;
/** `${NAME}`, `${NAME:-fallback}`, and `${env:NAME}` as editors write it. */
const VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Masking a shorter value would garble ordinary text. */
const SHORTEST_SECRET = 8;

/** One configured server, through its starts and deaths. Nothing that it does reaches another. */
export class Server {
  readonly name: string;
  readonly entry: ServerEntry;
  readonly host: Host;
  state: "idle" | "starting" | "ready" | "failed" = "idle";
  /** Why it failed. */
  reason = "";
  /** They outlast a death, since the next call starts the server again. */
  tools: Tool[] = [];
  readonly warnings = new Set<string>();
  startedAt = 0;
  readonly #startTimeoutMs: number;
  readonly #callTimeoutMs: number;
  #connection: Connection | undefined;
  #login: Login | undefined;
  #life = new AbortController();
  /** The start, or the listing of changed tools, that is under way. It never rejects. */
  #work: Promise<void> = Promise.resolve();
  #isStale = false;
  #log = "";

  constructor(host: Host, entry: ServerEntry) {
    this.name = serverName(entry.name);
    this.entry = entry;
    this.host = host;
    this.#startTimeoutMs = Math.round(host.settings["mcp.startTimeoutSec"] * 1000);
    this.#callTimeoutMs = Math.round(host.settings["mcp.callTimeoutSec"] * 1000);
  }

  /** The end of what it wrote to stderr, and to stdout that was no message. */
  get log(): string {
    return maskVariables(this.#log, this.entry.address);
  }

  /** Why it cannot be used now, if it cannot. */
  get problem(): string | undefined {
    const state = this.state === "failed" ? `failed: ${this.reason}` : "is still starting";
    return this.state === "ready" ? undefined : `MCP server ${this.name} ${state}.`;
  }

  start(): void {
    if (this.state === "idle") {
      this.state = "starting";
      this.startedAt = performance.now();
      this.#life = new AbortController();
      this.#work = this.#open(this.#life.signal);
    }
  }

  /** Starts it if need be, and waits until it is ready or has failed, or until the signal. */
  async settle(signal: AbortSignal): Promise<void> {
    this.start();
    if (this.#isStale && this.state === "ready") {
      this.#isStale = false;
      this.#work = this.#relist();
    }
    await untilAborted(this.#work, signal).catch(() => undefined);
  }

  /** Runs `work` on the connection. One that was lost is made again first. */
  async use<Result>(
    signal: AbortSignal,
    work: (connection: Connection) => Promise<Result>,
    mayRetry = true,
  ): Promise<Result> {
    if (this.state === "failed" && this.tools.length > 0) {
      this.state = "idle";
    }
    await this.settle(signal);
    const connection = this.#connection;
    try {
      if (connection === undefined || this.state !== "ready") {
        throw new Failure(this.reason);
      }
      return await work(connection);
    } catch (error) {
      if (signal.aborted) {
        throw new Failure(`the user interrupted the turn, so the call to ${this.name} was cancelled.`);
      }
      if (mayRetry && error instanceof (await import("./connection.ts")).SessionLost) {
        await (this.#connection === connection ? this.stop() : undefined);
        return this.use(signal, work, false);
      }
      throw new Failure(`MCP server ${this.name}: ${this.#describe(error)}`);
    }
  }

  async followFolder(): Promise<void> {
    await this.#connection?.followFolder();
  }

  /** Tells the user once, and keeps it for `/mcp`. */
  report(warning: string): void {
    if (!this.warnings.has(warning)) {
      this.warnings.add(warning);
      this.host.warn(`MCP server ${this.name}: ${warning}.`);
    }
  }

  async stop(): Promise<void> {
    const connection = this.#connection;
    this.#connection = undefined;
    this.state = "idle";
    this.#life.abort();
    await Promise.all([this.#work, connection?.close()]);
    await this.#login?.finishRenewal();
  }

  /** Sends the user through their browser, and starts again with the tokens. */
  async signIn(signal: AbortSignal): Promise<void> {
    const login = await this.#requireLogin();
    if (!this.host.person.present) {
      throw new Failure(
        `A headless run does not wait for a browser. Run ${login.command} in a terminal; later runs stay signed in.`,
      );
    }
    // Its refusal tells where to sign in, and for what.
    await this.settle(signal);
    const show = (page: URL) =>
      this.host.emit({ type: "notice", text: `Sign in to ${this.name} at:\n${page.href}` });
    await login.signIn(show, signal).catch((error: unknown) => {
      throw new Failure(
        `Not signed in to ${this.name}: ${signal.aborted ? "you cancelled it" : this.#describe(error)}.`,
      );
    });
    await this.stop();
    await this.settle(signal);
  }

  /** Whether there was a sign-in to forget. */
  async signOut(signal: AbortSignal): Promise<boolean> {
    const login = await this.#requireLogin();
    await this.stop();
    this.tools = [];
    return login.signOut(signal);
  }

  #address(): ServerAddress {
    const { address, expands } = this.entry;
    return expands ? mapVariables(address, valueOf) : address;
  }

  /** A token in `headers` takes the place of a sign-in. */
  async #findLogin(): Promise<Login | undefined> {
    const address = this.#address();
    if (
      address.transport === "stdio" ||
      Object.keys(address.headers).some((name) => /^authorization$/i.test(name))
    ) {
      return undefined;
    }
    const { Login } = await import("./oauth.ts");
    return (this.#login ??= new Login(this.host.home, this.name, address));
  }

  async #requireLogin(): Promise<Login> {
    const login = await this.#findLogin();
    if (login === undefined) {
      const isProgram = this.entry.address.transport === "stdio";
      throw new Failure(
        `${this.name} has no sign-in: ${isProgram ? "it is a program on this machine" : 'its "headers" hold a token'}.`,
      );
    }
    return login;
  }

  async #open(life: AbortSignal): Promise<void> {
    let deadline: AbortSignal | undefined;
    let connection: Connection | undefined;
    try {
      const { Connection } = await import("./connection.ts");
      connection = new Connection(this.host, {
        address: this.#address(),
        login: await this.#findLogin(),
        callTimeoutMs: this.#callTimeoutMs,
        log: (text) => (this.#log = (this.#log + text.slice(-KEPT_LOG)).slice(-KEPT_LOG)),
        toolsChanged: () => (this.#isStale = true),
        closed: (reason) => this.state === "ready" && this.#fail(reason),
      });
      deadline = AbortSignal.timeout(this.#startTimeoutMs);
      const signal = AbortSignal.any([life, deadline]);
      await untilAborted(connection.open(signal), signal);
      this.tools = toolsOf(this, await connection.list("tools", signal));
      life.throwIfAborted();
      this.#connection = connection;
      this.state = "ready";
    } catch (error) {
      const late = `it did not start in ${this.#startTimeoutMs / 1000} s (mcp.startTimeoutSec)`;
      if (!life.aborted) {
        this.#fail(deadline?.aborted ? late : this.#describe(error));
      }
      await connection?.close().catch(() => undefined);
    }
  }

  async #relist(): Promise<void> {
    try {
      const signal = AbortSignal.any([this.#life.signal, AbortSignal.timeout(this.#startTimeoutMs)]);
      this.tools = toolsOf(this, (await this.#connection?.list("tools", signal)) ?? []);
    } catch {
      // The tools that it had are the best guess, and a call to one reports what is wrong.
    }
  }

  #fail(reason: string): void {
    this.state = "failed";
    this.reason = reason;
    this.host.warn(`${this.problem} See /mcp.`);
  }

  #describe(error: unknown): string {
    return maskVariables(maskFileValues(describeError(error)), this.entry.address)
      .replaceAll(/\s+/g, " ")
      .slice(0, LONGEST_REASON)
      .replace(/\.$/, "");
  }
}

export function variablesOf(address: ServerAddress): string[] {
  const names = new Set<string>();
  mapVariables(address, (name) => {
    names.add(name);
    return "";
  });
  return [...names];
}

function valueOf(name: string, fallback: string | undefined): string {
  const value = fallback === undefined ? process.env[name] : process.env[name] || fallback;
  if (value === undefined) {
    throw new Failure(`the variable ${name} is not set`);
  }
  return value;
}

/** Puts `${NAME}` back where an error or a log repeats a value that the server was given. */
function maskVariables(text: string, address: ServerAddress): string {
  return variablesOf(address).reduce((masked, name) => {
    const value = process.env[name] ?? "";
    return value.length < SHORTEST_SECRET ? masked : masked.replaceAll(value, () => `\${${name}}`);
  }, text);
}

function mapVariables(address: ServerAddress, replace: typeof valueOf): ServerAddress {
  const change = (text: string) =>
    text.replaceAll(VARIABLE, (_whole, name: string, fallback?: string) => replace(name, fallback));
  const values = (record: Record<string, string>) =>
    Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
  if (address.transport !== "stdio") {
    const { url, headers, oauth } = address;
    const [clientId, clientSecret, scope] = [oauth?.clientId, oauth?.clientSecret, oauth?.scope].map(
      (text) => text && change(text),
    );
    return {
      ...address,
      url: change(url),
      headers: values(headers),
      oauth: { ...oauth, clientId, clientSecret, scope },
    };
  }
  const { command, args, env, cwd } = address;
  const program = { command: change(command), args: args.map(change) };
  return { ...address, ...program, env: values(env), cwd: cwd && change(cwd) };
}
