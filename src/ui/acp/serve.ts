import {
  type InitializeResponse,
  PROTOCOL_VERSION,
  agent,
  methods,
  ndJsonStream,
} from "@agentclientprotocol/sdk";
import type { Connect } from "../../core/driver.ts";
import { EXIT, Failure, describeError } from "../../core/failure.ts";
import { stderr, stdout } from "../outlet.ts";
import { Shutdown } from "../shutdown.ts";
import { SessionTable } from "./sessions.ts";

interface AcpSetup {
  version: string;
  /** Builds an agent on a new session, or on the stored one with this id. */
  connector: (storedId: string | undefined) => Connect;
}

/** Speaks the Agent Client Protocol on stdin and stdout until the editor leaves. Returns the exit status. */
export async function serveAcp(setup: AcpSetup): Promise<number> {
  if (process.stdin.isTTY) {
    stderr.write("plank acp is for an editor to start: it reads JSON-RPC on stdin. Ctrl-D leaves.\n");
  }
  const shutdown = new Shutdown();
  const table = new SessionTable(setup.connector);
  const { session } = methods.agent;
  const connection = agent({ name: "plank" })
    .onRequest(methods.agent.initialize, ({ params }) => {
      table.showsNotices = Boolean(params.clientCapabilities?.session?.notices);
      return introduction(setup.version);
    })
    .onRequest(session.new, async ({ params, client }) => ({ sessionId: await table.create(params, client) }))
    .onRequest(session.load, ({ params, client }) => table.load(params, client))
    .onRequest(session.close, ({ params }) => table.close(params.sessionId))
    .onRequest(session.prompt, async ({ params, signal }) => ({
      stopReason: await table.require(params.sessionId).prompt(params.prompt, signal),
    }))
    .onNotification(session.cancel, ({ params }) => table.find(params.sessionId)?.cancel())
    .connect(ndJsonStream(protocolOutput(), Bun.stdin.stream()));
  await Promise.race([connection.closed, shutdown.requested]);
  await table.closeAll();
  const reason: unknown = connection.signal.reason;
  if (reason instanceof Error && reason.name === "MessageTooLargeError") {
    throw new Failure(`The editor sent too much at once: ${describeError(reason)}`);
  }
  return shutdown.finish(EXIT.done, undefined);
}

function introduction(version: string): InitializeResponse {
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "plank", version },
    agentCapabilities: {
      loadSession: true,
      mcpCapabilities: { http: true, sse: true },
      promptCapabilities: { embeddedContext: true, image: true },
      sessionCapabilities: { close: {} },
    },
    authMethods: [],
  };
}

function protocolOutput(): WritableStream<Uint8Array> {
  const decoder = new TextDecoder();
  return new WritableStream({ write: (line) => stdout.write(decoder.decode(line)) });
}
