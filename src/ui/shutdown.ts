import type { Driver } from "../core/driver.ts";
import { EXIT, describeError, errorCode } from "../core/failure.ts";
import { reportFatal, stderr, stdout } from "./outlet.ts";

/** As a shell reports a process that the signal ended. */
export const SIGNAL_STATUS = { SIGHUP: 129, SIGINT: EXIT.interrupted, SIGTERM: 143 } as const;

/** How long a run that was told to stop still waits for a reader that has stalled. */
const LAST_OUTPUT_MS = 1000;

/** Turns a signal or a lost stdout into one abort, so that the run still ends by closing its driver. */
export class Shutdown {
  readonly #controller = new AbortController();
  readonly #requested = Promise.withResolvers<undefined>();
  #status: number | undefined;

  constructor(signals: ("SIGHUP" | "SIGINT" | "SIGTERM")[] = ["SIGHUP", "SIGINT", "SIGTERM"]) {
    for (const name of signals) {
      process.on(name, () => (name === "SIGINT" ? this.insist() : this.request(SIGNAL_STATUS[name])));
    }
    stdout.onBroken = (error) => this.#loseOutput(error);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Resolves when the run is asked to stop. */
  get requested(): Promise<undefined> {
    return this.#requested.promise;
  }

  /** Without a status, the run exits with that of its last turn. */
  request(status?: number): void {
    this.#status ??= status;
    this.#controller.abort();
    this.#requested.resolve(undefined);
  }

  /** Ctrl-C: asks the run to stop, and leaves at once if it has been asked already. */
  insist(): void {
    if (this.signal.aborted) {
      process.exit(EXIT.interrupted);
    }
    this.request(EXIT.interrupted);
  }

  /** Closes the driver, waits for the output to be read, and returns the status to exit with. */
  async finish(status: number, driver: Driver | undefined): Promise<number> {
    const lost = (await driver?.close()) === false;
    const final = () => (this.#status ?? status) || (lost ? EXIT.failed : EXIT.done);
    const drained = Promise.all([stdout.drained(), stderr.drained()]).then(() => true);
    if (!(await Promise.race([drained, this.requested.then(() => Bun.sleep(LAST_OUTPUT_MS))]))) {
      process.exit(final());
    }
    return final();
  }

  /** A reader that leaves early, as `head` does, has what it wanted. A full disk is a failure. */
  #loseOutput(error: Error): void {
    if (!["EPIPE", "ECONNRESET", "EIO"].includes(errorCode(error) ?? "")) {
      reportFatal(`Cannot write to stdout: ${describeError(error)}`);
      this.request(EXIT.failed);
    } else {
      this.request();
    }
  }
}
