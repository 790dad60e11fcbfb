import * as rpc from "vscode-jsonrpc/node";
import type { z } from "zod";
import { describeError } from "../../core/failure.ts";
import { waitFor } from "../../core/waiting.ts";
import type { KeeperOptions } from "../../platform/keeper.ts";
import { ServerProcess } from "../../platform/server-process.ts";
import type { Definition } from "./definitions.ts";
import * as protocol from "./protocol.ts";
import { ServerState } from "./state.ts";

const SHUTDOWN_SECONDS = 0.2;
const KEPT_LOG = 600;
const LONGEST_START_MS = 120_000;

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
