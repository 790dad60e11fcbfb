import { sanitize } from "../core/sanitize.ts";

/** Stdout or stderr, made safe against a reader that is slow or has gone. */
class OutputStream {
  readonly #name: "stdout" | "stderr";
  #stream: NodeJS.WriteStream | undefined;
  #written: Promise<unknown> = Promise.resolve();
  #broken = false;
  /** Called once, when a write first fails. Later writes are dropped. */
  onBroken: (error: Error) => void = () => {};

  constructor(name: "stdout" | "stderr") {
    this.#name = name;
  }

  write(text: string): void {
    if (this.#broken || text === "") {
      return;
    }
    // Building the stream takes milliseconds, so it waits for the first write.
    const stream = (this.#stream ??= process[this.#name].on("error", (error) => this.#break(error)));
    this.#written = new Promise<void>((resolve) => {
      stream.write(text, (error) => resolve(error ? this.#break(error) : undefined));
    });
  }

  /** Resolves once the reader has been given everything, or has gone. */
  async drained(): Promise<void> {
    await this.#written;
  }

  #break(error: Error): void {
    if (!this.#broken) {
      this.#broken = true;
      this.onBroken(error);
    }
  }
}

export const stdout = new OutputStream("stdout");
export const stderr = new OutputStream("stderr");

export function reportFatal(message: string): void {
  stderr.write(`plank: ${sanitize(message)}\n`);
}

/** Exiting at once would cut piped output short. */
export async function exitAfterOutput(status: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.on("error", resolve).write("", resolve));
  }
  process.exit(status);
}
