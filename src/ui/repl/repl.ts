import type { Connect, Driver, Exchange } from "../../core/driver.ts";
import type { AgentEvent } from "../../core/events.ts";
import { EXIT, describeError, exitStatusOf } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { oneLine } from "../../core/sanitize.ts";
import { Shutdown } from "../shutdown.ts";
import { Bell } from "./bell.ts";
import { type Completion, complete } from "./input/complete.ts";
import { History, type HistoryFile } from "./input/history.ts";
import { LiveSurface } from "./live-surface.ts";
import { PlainSurface } from "./plain-surface.ts";
import { type Controls, type Surface, personAt } from "./surface.ts";
import { SPINNER_MS, StatusLine } from "./view/status.ts";
import { clip, style } from "./view/style.ts";
import { Transcript } from "./view/transcript.ts";

/** Work that goes on this long after an interrupt is stuck. Sooner, a second Ctrl-C is only haste. */
const STUCK_MS = 1000;
/** The Ctrl-C that ended the user's editor may be noticed after its end. */
const LATE_SIGNAL_MS = 2000;
/** How often the status line looks for changes that come with no event, such as a job's end. */
const IDLE_REFRESH_MS = 1000;

interface Work {
  controller: AbortController;
  signal: AbortSignal;
  /** Whether input can join it. */
  steerable: boolean;
  interruptedAt?: number;
}

/** Takes what the user sends to the driver, one thing at a time, and shows what comes back. */
class Repl implements Controls {
  readonly surface: Surface;
  readonly transcript: Transcript;
  readonly #shutdown: Shutdown;
  readonly #person: Person;
  readonly #status = new StatusLine();
  readonly #bell = new Bell(() => this.transcript.settings());
  /** Sent, and waiting for what runs now to end. */
  readonly #waiting: string[] = [];
  /** Handed to the running turn, which has not yet taken it. */
  readonly #interjected: string[] = [];
  #driver: Driver | undefined;
  #work: Work | undefined;
  #nudge = () => {};
  #seen: { session?: string; exchange?: Exchange } = {};
  #woken = false;
  #inputEnded = false;
  #ignoresSignalUntil = 0;

  constructor(shutdown: Shutdown, openSurface: (controls: Controls) => Surface) {
    this.#shutdown = shutdown;
    this.surface = openSurface(this);
    this.transcript = new Transcript(this.surface);
    this.#person = personAt(
      this.surface,
      this.transcript,
      this.#bell,
      () => this.#work?.signal ?? shutdown.signal,
    );
    shutdown.signal.addEventListener("abort", () => this.#nudge());
  }

  get driver(): Driver | undefined {
    return this.#driver;
  }

  /** Returns the exit status, with the driver closed. */
  async run(connect: Connect): Promise<number> {
    setInterval(() => this.surface.update(), IDLE_REFRESH_MS).unref();
    try {
      const driver = await this.#busy("starting", false, () => this.#connect(connect));
      await this.#busy("loading the model", false, (signal) => this.#start(driver, signal));
      while (!driver.quitting && !this.#shutdown.signal.aborted) {
        await this.#step(driver);
      }
      return EXIT.done;
    } catch (error) {
      this.transcript.notice(describeError(error), "error");
      return exitStatusOf(error);
    } finally {
      this.#shutdown.request();
      await this.#close();
    }
  }

  /** The terminal is given back first, so that what the user types next reaches their shell. */
  async #close(): Promise<void> {
    this.surface.close();
    const timer = setTimeout(() => this.transcript.notice("Closing… Ctrl-C leaves at once."), STUCK_MS);
    await this.#driver?.close();
    clearTimeout(timer);
  }

  send(text: string, steer: boolean): void {
    const driver = this.#driver;
    this.#bell.reset();
    if (driver === undefined || !steer || !this.#work?.steerable || this.#work.signal.aborted) {
      this.#waiting.push(text);
      return this.#nudge();
    }
    this.#echoTaken();
    driver.interject(text);
    if (driver.queued().length > this.#interjected.length) {
      this.#interjected.push(text);
    } else {
      this.transcript.echo(text);
    }
  }

  interrupt(): boolean {
    if (this.#work !== undefined && this.#work.interruptedAt === undefined) {
      this.#work.interruptedAt = performance.now();
      this.#echoTaken();
      this.#interjected.length = 0;
      this.surface.giveBack([...(this.#driver?.takeQueued() ?? []), ...this.#waiting.splice(0)]);
      this.#status.begin("stopping");
      this.#work.controller.abort();
    }
    return this.#work !== undefined;
  }

  insist(): boolean {
    const stuck = performance.now() - (this.#work?.interruptedAt ?? Infinity) > STUCK_MS;
    if (stuck || this.#shutdown.signal.aborted) {
      this.#shutdown.insist();
    }
    return this.interrupt();
  }

  leave(status: number): void {
    this.#shutdown.request(status);
  }

  endInput(): void {
    this.#inputEnded = true;
    this.#nudge();
  }

  draftChanged(text: string): void {
    this.#driver?.draft(text);
    if (text === "") {
      this.#nudge();
    }
  }

  warn(text: string): void {
    this.transcript.notice(text, "warning");
  }

  expand(): Promise<void> {
    return this.transcript.expand();
  }

  async lendTerminal(work: () => Promise<void>): Promise<void> {
    await this.#person.lendTerminal(() => {
      this.#ignoresSignalUntil = Infinity;
      return work().finally(() => (this.#ignoresSignalUntil = performance.now() + LATE_SIGNAL_MS));
    });
    this.#nudge();
  }

  /** Ctrl-C is a signal whenever the terminal is not raw. In the user's editor, it is meant for that. */
  onInterruptSignal(): void {
    if (performance.now() > this.#ignoresSignalUntil && !this.insist()) {
      this.leave(EXIT.interrupted);
    }
  }

  cycleMode(): string | undefined {
    return this.#driver?.cycleMode();
  }

  complete(before: string): Completion | undefined {
    return this.#driver && complete(before, this.#driver);
  }

  view(width: number): ReturnType<Controls["view"]> {
    const queued = [...this.#interjected, ...this.#waiting].map((text) =>
      style.dim(clip(`› ${oneLine(text.slice(0, 4 * width))}`, width - 9) + " (queued)"),
    );
    return {
      above: [...this.transcript.live(), ...(queued.length > 0 ? ["", ...queued] : [])],
      status: this.#status.render(this.#driver?.status(), width),
      title: this.#status.compacting ? "🗑️ compacting..." : undefined,
    };
  }

  async #connect(connect: Connect): Promise<Driver> {
    const driver = await connect({ emit: (event) => this.#show(event), person: this.#person });
    this.#driver = driver;
    this.transcript.settings = () => driver.display();
    // A wake-up may have come while a later question held up the connection.
    this.#woken = driver.pendingWakeUps() > 0;
    driver.onWakeUp(() => {
      this.#woken = true;
      this.#nudge();
    });
    return driver;
  }

  /** The REPL stays open without a model, since `/model` can mend that. */
  async #start(driver: Driver, signal: AbortSignal): Promise<void> {
    try {
      await driver.start(signal);
    } catch (error) {
      const text = signal.aborted
        ? "The model is not loaded. The next prompt loads it."
        : describeError(error);
      this.transcript.notice(text, signal.aborted ? "warning" : "error");
    }
  }

  async #step(driver: Driver): Promise<void> {
    const text = this.#waiting.shift();
    if (text !== undefined) {
      if (!this.surface.echoes) {
        this.transcript.echo(text);
      }
      await this.#busy("working", true, (signal) => driver.submit(text, signal));
    } else if (this.#inputEnded) {
      this.leave(EXIT.done);
    } else if (this.#woken && !this.surface.drafting && driver.pendingWakeUps() > 0) {
      this.#woken = false;
      await this.#busy("working", true, (signal) => driver.resume(signal));
    } else {
      driver.idle();
      this.surface.ready();
      await new Promise<void>((resolve) => (this.#nudge = resolve));
    }
    this.#echoTaken();
    this.#interjected.length = 0;
    this.#waiting.unshift(...driver.takeQueued());
  }

  async #busy<Result>(
    activity: string,
    steerable: boolean,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, this.#shutdown.signal]);
    const spinner = setInterval(() => this.surface.update(), SPINNER_MS);
    this.#work = { controller, signal, steerable };
    this.#status.begin(activity);
    this.surface.update();
    try {
      return await work(signal);
    } finally {
      clearInterval(spinner);
      this.#work = undefined;
      this.#status.end();
    }
  }

  #show(event: AgentEvent): void {
    this.#echoTaken();
    this.#status.observe(event);
    this.transcript.show(event);
    if (event.type === "session" || event.type === "end") {
      this.#recap(event.type === "session" ? event.id : this.#seen.session);
    }
    const isLast = this.#waiting.length + this.#interjected.length === 0;
    if (event.type === "end" && event.reason !== "interrupted" && isLast) {
      this.#bell.ring(event.reason === "done" ? "done" : "stopped");
    }
    this.surface.update();
  }

  /** A session that was resumed opens with its last exchange. A fork has just shown it. */
  #recap(session: string | undefined): void {
    const exchange = this.#driver?.lastExchange();
    if (exchange && session !== this.#seen.session && !Bun.deepEquals(exchange, this.#seen.exchange)) {
      this.transcript.recap(exchange);
    }
    this.#seen = { session, exchange: session === undefined ? undefined : exchange };
  }

  /** Queued input enters the transcript at the point where the model gets it. */
  #echoTaken(): void {
    const taken = this.#interjected.length - (this.#driver?.queued().length ?? 0);
    for (const text of this.#interjected.splice(0, taken)) {
      this.transcript.echo(text);
    }
  }
}

/** Talks with a person until they leave. Returns the exit status. */
export async function runRepl(
  connect: Connect,
  historyFile: HistoryFile,
  firstPrompt?: string,
): Promise<number> {
  const live = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  const shutdown = new Shutdown(["SIGHUP", "SIGTERM"]);
  const history = new History(historyFile, (text) => repl.warn(text));
  const repl: Repl = new Repl(shutdown, (controls) =>
    live ? new LiveSurface(controls, history) : new PlainSurface(controls),
  );
  process.on("SIGINT", () => repl.onInterruptSignal());
  repl.transcript.notice("plank · /help for commands · @file attaches · Ctrl-D quits");
  if (firstPrompt !== undefined) {
    history.add(firstPrompt);
    repl.send(firstPrompt, false);
  }
  return shutdown.finish(await repl.run(connect), repl.driver);
}
