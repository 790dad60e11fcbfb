import { resolve } from "node:path";
import { type JSONRPCMessage, type Transport, deserializeMessage } from "@modelcontextprotocol/client";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import type { ServerAddress } from "../../core/mcp-server.ts";
import { expandHome } from "../../platform/paths.ts";
import { standingFolder } from "../../platform/standing-folder.ts";

type Program = Extract<ServerAddress, { transport: "stdio" }>;

/** What a program needs to run and to reach the network. Keys and tokens must be named in `env`. */
const INHERITED =
  /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|(WAYLAND_)?DISPLAY|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS)$/i;
const LONGEST_LINE = 64_000_000;
/** How long a server has to leave by itself once its input is closed. */
const GRACE_MS = 200;
/** Its input closes when plank lets go or dies, even by SIGKILL. It then ends the server's whole group. */
const WATCHDOG = 'read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

/** The client's own stdio transport leaves a server in plank's process group, where Ctrl-C would end it. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #server: Bun.Subprocess<"pipe", "pipe", "pipe">;
  readonly #watchdog: Bun.Subprocess<"pipe", "ignore", "ignore">;
  readonly #log: (text: string) => void;

  constructor(program: Program, folder: string, log: (text: string) => void) {
    this.#log = log;
    this.#server = spawnServer(program, folder);
    this.#watchdog = Bun.spawn(["/bin/sh", "-c", WATCHDOG, "plank-mcp", String(this.#server.pid)], {
      env: { PATH: `/bin:/usr/bin:${process.env.PATH}` },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    this.#watchdog.unref();
  }

  /** The client knows a stdio transport by `pid` and `stderr`. */
  readonly stderr = null;

  get pid(): number {
    return this.#server.pid;
  }

  async start(): Promise<void> {
    void this.#watch(Promise.allSettled([this.#readMessages(), this.#readErrors()]));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    try {
      await this.#server.stdin.write(`${JSON.stringify(message)}\n`);
      await this.#server.stdin.flush();
    } catch {
      // The server has gone, and its exit status says more than a broken pipe does.
      await this.close();
    }
  }

  async close(): Promise<void> {
    void closeInput(this.#server);
    await Promise.race([this.#server.exited, pause(GRACE_MS)]);
    await closeInput(this.#watchdog);
    await this.#server.exited;
  }

  async #watch(drained: Promise<unknown>): Promise<void> {
    const status = await this.#server.exited;
    await closeInput(this.#watchdog);
    // A process that it left behind may hold the pipes open.
    await Promise.race([drained, pause(GRACE_MS)]);
    this.ending ??= `it ended with ${this.#server.signalCode ?? `status ${status}`}`;
    this.onclose?.();
  }

  async #readMessages(): Promise<void> {
    let pending = "";
    for await (const text of this.#server.stdout.pipeThrough(new TextDecoderStream())) {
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

  async #readErrors(): Promise<void> {
    for await (const text of this.#server.stderr.pipeThrough(new TextDecoderStream())) {
      this.#log(text);
    }
  }
}

function spawnServer({ command, args, env, cwd = "." }: Program, folder: string) {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const place = resolve(standingFolder(folder), expandHome(cwd));
  try {
    return Bun.spawn([expandHome(command), ...args], {
      cwd: place,
      env: { ...Object.fromEntries(inherited), ...env },
      stdio: ["pipe", "pipe", "pipe"],
      detached: true,
    });
  } catch (error) {
    const advice = /\s/.test(command) ? '; its arguments belong in "args"' : "";
    const missing = `there is no program ${JSON.stringify(command)} to run in ${place}${advice}`;
    throw new Failure(errorCode(error) === "ENOENT" ? missing : describeError(error));
  }
}

async function closeInput({ stdin }: { stdin: Bun.FileSink }): Promise<void> {
  try {
    await stdin.end();
  } catch {
    // It was closed already.
  }
}

function pause(milliseconds: number): Promise<void> {
  return new Promise((done) => setTimeout(done, milliseconds).unref());
}
