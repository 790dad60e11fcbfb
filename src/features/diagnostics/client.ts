import * as rpc from "vscode-jsonrpc/node";
import type { z } from "zod";
import { describeError } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import { waitFor } from "../../core/waiting.ts";
import type { KeeperOptions } from "../../platform/keeper.ts";
import { ServerProcess } from "../../platform/server-process.ts";
import type { Definition } from "./definitions.ts";
import * as protocol from "./protocol.ts";

const SHUTDOWN_SECONDS = 0.2;
const KEPT_LOG = 600;
const LONGEST_START_MS = 120_000;

/** Of `window/showMessage`: errors and warnings are 1 and 2. */
const MILDEST_WARNING = 2;

interface Publication {
  version: number | undefined;
  diagnostics: protocol.Diagnostic[];
}

/** The library leaves a failed write as an unhandled rejection, and the server's exit says more. */
class QuietWriter extends rpc.StreamMessageWriter {
  override write(message: rpc.Message): Promise<void> {
    return super.write(message).catch(() => {});
  }
}

/** The connection to one run of a server. */
export class Client {
  readonly state = new ServerState();
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #process: ServerProcess;
  readonly #connection: rpc.MessageConnection;

  constructor(definition: Definition, launch: KeeperOptions) {
    let log = "";
    this.#process = new ServerProcess(launch, (text) => (log = (log + text).slice(-KEPT_LOG)));
    const reader = new rpc.StreamMessageReader(this.#process.output);
    reader.partialMessageTimeout = 0;
    reader.onError((error) => this.#end(`it does not speak the protocol: ${error.message}`));
    this.#connection = rpc.createMessageConnection(reader, new QuietWriter(this.#process.input));
    this.#listen();
    this.#answer(definition, launch.cwd);
    this.#connection.listen();
    void this.#process.exited.then((status) => this.#end(describeExit(status, log.trim())));
    void this.#initialize(definition, launch.cwd);
  }

  /** An abort cancels the request, and stops the wait for a server that ignores that. */
  async request(method: string, parameters: object | undefined, signal: AbortSignal): Promise<unknown> {
    signal.throwIfAborted();
    const source = new rpc.CancellationTokenSource();
    const given = parameters === undefined ? [] : [parameters];
    const answer = this.#connection.sendRequest(method, ...given, source.token);
    await waitFor(answer.then(ignore, ignore), undefined, signal);
    if (signal.aborted && this.ending === undefined) {
      source.cancel();
    }
    signal.throwIfAborted();
    return answer;
  }

  notify(method: string, ...parameters: [object] | []): void {
    try {
      this.#connection.sendNotification(method, ...parameters).catch(ignore);
    } catch {
      // The connection has closed, and `ending` is about to say why.
    }
  }

  async stop(): Promise<void> {
    if (this.ending === undefined && this.state.handshake !== undefined) {
      const deadline = AbortSignal.timeout(SHUTDOWN_SECONDS * 1000);
      await this.request("shutdown", undefined, deadline).catch(ignore);
      this.notify("exit");
      await waitFor(this.#process.exited, undefined, deadline);
    }
    this.#end("it was stopped");
    await this.#process.stop();
  }

  #end(reason: string): void {
    this.ending ??= reason;
    this.#connection.dispose();
    void this.#process.stop();
  }

  async #initialize(definition: Definition, root: string): Promise<void> {
    const deadline = AbortSignal.timeout(LONGEST_START_MS);
    try {
      const answer = await this.request(
        "initialize",
        protocol.initializeParameters(definition, root),
        deadline,
      );
      const handshake = protocol.initialized.safeParse(answer).data;
      if (handshake === undefined) {
        return this.#end("its answer to initialize is not valid");
      }
      this.notify("initialized", {});
      this.notify("workspace/didChangeConfiguration", { settings: definition.settings ?? {} });
      this.state.handshake = handshake;
    } catch (error) {
      const cause = deadline.aborted ? `no answer in ${LONGEST_START_MS / 1000} s` : describeError(error);
      this.#end(`it did not start: ${cause}`);
    }
  }

  #listen(): void {
    const { state } = this;
    this.#on("textDocument/publishDiagnostics", protocol.published, (given) => state.publish(given));
    this.#on("$/progress", protocol.progress, (given) => state.progress(given));
    this.#on("window/showMessage", protocol.shownMessage, (given) => state.show(given));
    this.#on("experimental/serverStatus", protocol.serverStatus, (given) => void (state.status = given));
  }

  #on<Given>(method: string, schema: z.ZodType<Given>, take: (given: Given) => void): void {
    this.#connection.onNotification(method, (given: unknown) => {
      const parsed = schema.safeParse(given);
      if (parsed.success) {
        take(parsed.data);
      } else {
        this.state.lastWarning = `it sent a ${method} that is not valid`;
      }
    });
  }

  /** The library answers every other request with MethodNotFound. */
  #answer(definition: Definition, root: string): void {
    const { state } = this;
    const answers: Record<string, (given: unknown) => unknown> = {
      "workspace/configuration": (given) =>
        protocol.configurationItems
          .parse(given)
          .items.map(({ section }) => protocol.configurationOf(definition, section ?? "")),
      "workspace/workspaceFolders": () => protocol.workspaceFolders(root),
      "workspace/applyEdit": () => ({ applied: false, failureReason: "This client only reads diagnostics." }),
      "workspace/diagnostic/refresh": ignore,
      "client/registerCapability": (given) => state.register(protocol.registrations.parse(given)),
      "client/unregisterCapability": (given) => state.unregister(protocol.unregistrations.parse(given)),
      "window/workDoneProgress/create": ignore,
      "window/showMessageRequest": (given) => state.show(protocol.shownMessage.parse(given)),
    };
    for (const [method, answer] of Object.entries(answers)) {
      this.#connection.onRequest(method, (given: unknown) => answer(given) ?? null);
    }
  }
}

function describeExit(status: number | undefined, log: string): string {
  return status === undefined
    ? "its keeper was killed"
    : `it ended with status ${status}${log && `, after: ${log}`}`;
}

function ignore(): void {}

/** All that a server has said about itself and the files. */
class ServerState {
  /** Undefined until it has started. */
  handshake: z.output<typeof protocol.initialized> | undefined;
  status: z.output<typeof protocol.serverStatus> | undefined;
  /** The last error or warning that it wanted the user to see. */
  lastWarning: string | undefined;
  /** Whether its publications say which version of a file they are about. */
  namesVersions = false;
  /** How many runs of `cargo check` have begun. */
  checksBegun = 0;
  /** When the last thing happened that may be followed by more. */
  lastActivity = 0;
  readonly publications = new Map<string, Publication>();
  /** The titles of the work under way. */
  readonly work = new Map<string | number, string>();
  readonly #registered = new Map<string, { method: string; registerOptions?: unknown }>();

  publish({ uri, version, diagnostics }: z.output<typeof protocol.published>): void {
    const path = protocol.pathOf(uri);
    const earlier = this.publications.get(path)?.version;
    // gopls writes 0 for a file that is not open. plank's versions start at 1.
    const named = version || undefined;
    this.namesVersions ||= named !== undefined;
    // What comes late about an older version, or about the closing of one, must not replace what is newer.
    if (this.checksOnSave || (named ?? 0) >= (earlier ?? 0)) {
      this.publications.set(path, { version: named, diagnostics });
      this.lastActivity = performance.now();
    }
  }

  progress({ token, value }: z.output<typeof protocol.progress>): void {
    if (value.kind === "begin") {
      this.work.set(token, value.title || "working");
      this.checksBegun += String(token).includes("flycheck") ? 1 : 0;
    } else if (value.kind === "end") {
      this.work.delete(token);
    }
    this.lastActivity = performance.now();
  }

  show({ type, message }: z.output<typeof protocol.shownMessage>): void {
    this.lastWarning = type <= MILDEST_WARNING ? message : this.lastWarning;
  }

  register({ registrations }: z.output<typeof protocol.registrations>): void {
    registrations.forEach((registration) => this.#registered.set(registration.id, registration));
  }

  unregister({ unregisterations }: z.output<typeof protocol.unregistrations>): void {
    unregisterations.forEach(({ id }) => this.#registered.delete(id));
  }

  /** rust-analyzer runs `cargo check` after a save, and publishes only what differs from the run before. */
  get checksOnSave(): boolean {
    return this.handshake?.serverInfo?.name === "rust-analyzer";
  }

  get isLoading(): boolean {
    return this.status === undefined ? this.checksOnSave : !this.status.quiescent;
  }

  get activity(): string | undefined {
    return this.work.values().next().value ?? (this.isLoading ? "loading the project" : undefined);
  }

  get hearsOfFileChanges(): boolean {
    return this.#optionsOf("workspace/didChangeWatchedFiles").length > 0;
  }

  get hearsOfSaves(): boolean {
    const sync = this.handshake?.capabilities.textDocumentSync;
    const declared = typeof sync === "number" ? sync > 0 : Boolean(sync?.save);
    return declared || this.#optionsOf("textDocument/didSave").length > 0;
  }

  /** The identifier of each source of diagnostics that can be asked. */
  get providers(): (string | undefined)[] {
    const declared = this.handshake?.capabilities.diagnosticProvider;
    const all: unknown[] = [...(declared ? [declared] : []), ...this.#optionsOf("textDocument/diagnostic")];
    const identifiers = all.map((options) =>
      isJsonObject(options) && typeof options.identifier === "string" ? options.identifier : undefined,
    );
    return [...new Set(identifiers)];
  }

  /** Why its results may be incomplete, if it has said so. */
  get warning(): string | undefined {
    const { health = "ok", message } = this.status ?? {};
    return health === "ok" ? this.lastWarning : (message ?? `its health is "${health}"`);
  }

  #optionsOf(wanted: string): unknown[] {
    const found = [...this.#registered.values()].filter(({ method }) => method === wanted);
    return found.map(({ registerOptions }) => registerOptions);
  }
}
