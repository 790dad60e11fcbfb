import type { Socket, SocketHandler } from "bun";
import { orUndefined } from "../../../core/failure.ts";

const NEWLINE = 10;

/** Lines of JSON over a socket. Sending never blocks, so a peer that does not read holds up nobody. */
export class Channel<Incoming, Outgoing> {
  onMessage: (message: Incoming) => void = () => {};
  /** A longer line closes the channel. */
  mostBytes = Infinity;
  readonly #closing = Promise.withResolvers<void>();
  readonly closed = this.#closing.promise;
  #socket: Socket<unknown> | undefined;
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #unsent: Buffer[] = [];

  /** For sockets whose `data` is, or is made by `accept` to be, their channel. */
  static handlers<In, Out>(accept?: () => Channel<In, Out>): SocketHandler<Channel<In, Out>> {
    return {
      open(socket) {
        socket.data = accept?.() ?? socket.data;
        socket.data.#socket = socket as Socket<unknown>;
        socket.data.#flush();
      },
      data: (socket, bytes) => socket.data.#read(bytes),
      drain: (socket) => socket.data.#flush(),
      close: (socket) => socket.data.close(),
      end: (socket) => socket.data.close(),
      error: (socket) => socket.data.close(),
    };
  }

  get isFlushed(): boolean {
    return this.#unsent.length === 0 || this.#socket === undefined;
  }

  send(message: Outgoing): void {
    if (this.#unsent.push(Buffer.from(`${JSON.stringify(message)}\n`)) === 1) {
      this.#flush();
    }
  }

  close(): void {
    const socket = this.#socket;
    this.#socket = undefined;
    this.onMessage = () => {};
    socket?.close();
    this.#closing.resolve();
  }

  #flush(): void {
    for (let next = this.#unsent[0]; next && this.#socket; next = this.#unsent[0]) {
      const written = Math.max(0, this.#socket.write(next));
      if (written < next.length) {
        this.#unsent[0] = next.subarray(written);
        return;
      }
      this.#unsent.shift();
    }
  }

  #read(bytes: Buffer): void {
    for (let rest = bytes; rest.length > 0 && this.#socket;) {
      const length = rest.indexOf(NEWLINE) + 1;
      // Copied, since Bun may use the buffer again.
      const part = Buffer.from(rest.subarray(0, length || rest.length));
      rest = rest.subarray(part.length);
      this.#unread.push(part);
      this.#unreadBytes += part.length;
      if (this.#unreadBytes > this.mostBytes) {
        this.close();
      } else if (length > 0) {
        this.#deliver();
      }
    }
  }

  #deliver(): void {
    const line = Buffer.concat(this.#unread.splice(0)).toString();
    this.#unreadBytes = 0;
    const message = orUndefined((): unknown => JSON.parse(line));
    if (typeof message === "object" && message !== null) {
      this.onMessage(message as Incoming);
    } else {
      this.close();
    }
  }
}
