import { constants } from "node:os";
import { resolve } from "node:path";
import { type JSONRPCMessage, type Transport, deserializeMessage } from "@modelcontextprotocol/client";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import type { ServerAddress } from "../../core/mcp-server.ts";
import { waitFor } from "../../core/waiting.ts";
import type { KeeperOptions } from "../../platform/keeper.ts";
import { expandHome, isFolder } from "../../platform/paths.ts";
import { isPackageRunner, privateCaches, trustedPath } from "../../platform/programs.ts";
import { ServerProcess } from "../../platform/server-process.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";

type Program = Extract<ServerAddress, { transport: "stdio" }>;

/** What a program needs to run and to reach the network. Keys and tokens must be named in `env`. */
const INHERITED =
  /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|(WAYLAND_)?DISPLAY|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS)$/i;
const LONGEST_LINE = 64_000_000;
/** How long a server has to leave by itself once its input is closed. */
const GRACE_SECONDS = 0.2;

/** The client's own stdio transport leaves a server in plank's process group, where Ctrl-C would end it. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  /** The client knows a stdio transport by these two. */
  readonly pid = null;
  readonly stderr = null;
  readonly #server: ServerProcess;
  readonly #log: (text: string) => void;

  constructor(host: Host, program: Program, log: (text: string) => void) {
    this.#log = log;
    this.#server = new ServerProcess(keeperOptions(host, program), log);
  }

  async start(): Promise<void> {
    void this.#watch(this.#readMessages().catch(() => undefined));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#server.input.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.#server.input.end();
    await waitFor(this.#server.exited, GRACE_SECONDS);
    await this.#server.stop();
  }

  async #watch(drained: Promise<unknown>): Promise<void> {
    const status = await this.#server.exited;
    // A process that it left behind may hold the pipe open.
    await waitFor(drained, GRACE_SECONDS);
    void this.#server.stop();
    const signal = Object.entries(constants.signals).find(([, number]) => 128 + number === status)?.[0];
    this.ending ??=
      status === undefined ? "its keeper was killed" : `it ended with ${signal ?? `status ${status}`}`;
    this.onclose?.();
  }

  async #readMessages(): Promise<void> {
    let pending = "";
    for await (const text of this.#server.output.setEncoding("utf8") as AsyncIterable<string>) {
      const [rest = "", ...lines] = text.split("\n");
      pending += rest;
      for (const line of lines) {
        this.#receive(pending);
        pending = line;
      }
      if (pending.length > LONGEST_LINE) {
        this.ending = "it sent a message of over 64 MB";
        return this.close();
      }
    }
  }

  #receive(line: string): void {
    // A banner with no line break runs into the first message.
    const start = Math.max(0, line.indexOf("{"));
    let message: JSONRPCMessage;
    try {
      message = deserializeMessage(line.slice(start));
    } catch {
      return this.#log(`${line}\n`);
    }
    this.onmessage?.(message);
  }
}

function keeperOptions(host: Host, { command, args, env, cwd = "." }: Program): KeeperOptions {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const environment = {
    ...Object.fromEntries(inherited),
    ...(isPackageRunner(command) && { PATH: trustedPath() }),
    ...privateCaches(host.home, [command, ...args].join(" ")),
    ...env,
  };
  const place = resolve(standingFolder(host.cwd), expandHome(cwd));
  const program = Bun.which(expandHome(command), { PATH: environment.PATH, cwd: place });
  if (program === null || !isFolder(place)) {
    const advice = /\s/.test(command) ? '; its arguments belong in "args"' : "";
    throw new Failure(`there is no program ${JSON.stringify(command)} to run in ${place}${advice}`);
  }
  // No part of the log is skipped, since a secret that was cut in two could not be masked.
  const wholeBytes = Number.MAX_SAFE_INTEGER;
  return {
    home: host.home,
    argv: [program, ...args],
    cwd: place,
    environment,
    wholeBytes,
    adoptDaemons: false,
  };
}
