import type { Connect, Driver } from "../../core/driver.ts";
import type { Emit } from "../../core/events.ts";
import { EXIT, describeError, exitStatusOf } from "../../core/failure.ts";
import { parseJsonObject } from "../../core/json.ts";
import { nobody } from "../../core/person.ts";
import { reportFatal, stderr, stdout } from "../outlet.ts";
import { Shutdown } from "../shutdown.ts";
import { type Printer, TextPrinter, jsonPrinter } from "./printers.ts";
import { type OneTurn, Stdin, checkInputSize, isBacklog, readTurnInput } from "./stdin.ts";

const CONSOLE_SILENCE_MS = 200;

/** Runs one turn, or without `oneTurn` serves stdin until it ends. Returns the exit status. */
export async function runHeadless(connect: Connect, protocol: Protocol, oneTurn?: OneTurn): Promise<number> {
  const shutdown = new Shutdown();
  const printer: Printer = protocol === "json" ? jsonPrinter() : new TextPrinter();
  const work = (driver: Driver) =>
    oneTurn
      ? answerOnce(driver, oneTurn, printer, shutdown)
      : new PromptServer(driver, printer, shutdown).run(protocol);
  let isCut = false;
  const emit: Emit = (event) => {
    isCut ||= event.type === "end" && event.cut === true;
    printer.emit(event);
  };
  let driver: Driver | undefined;
  let status: number;
  try {
    driver = await connect({ emit, person: nobody });
    printer.display = driver.display.bind(driver);
    // A script that asked once takes the output for the whole answer, unless the status says otherwise.
    status = (await work(driver)) || (oneTurn && isCut ? EXIT.failed : EXIT.done);
  } catch (error) {
    printer.fail?.(describeError(error));
    reportFatal(describeError(error));
    status = exitStatusOf(error);
  }
  return shutdown.finish(status, driver);
}

async function answerOnce(
  driver: Driver,
  turn: OneTurn,
  printer: Printer,
  shutdown: Shutdown,
): Promise<number> {
  const input = await Promise.race([readTurnInput(turn, printer.emit), shutdown.requested]);
  if (input !== undefined) {
    await driver.submit(input.text, shutdown.signal, input.piped);
  }
  return driver.exitStatus;
}

type Protocol = "console" | "json";

interface Request {
  text: string;
  controller: AbortController;
}

/** Answers prompts from stdin, in order, until it ends. */
class PromptServer {
  readonly #driver: Driver;
  readonly #printer: Printer;
  readonly #shutdown: Shutdown;
  readonly #inbox = new Inbox();
  /** Cleared by each automatic turn, so that one which fails is not tried for ever. */
  #woken = false;

  constructor(driver: Driver, printer: Printer, shutdown: Shutdown) {
    this.#driver = driver;
    this.#printer = printer;
    this.#shutdown = shutdown;
    shutdown.signal.addEventListener("abort", () => this.#inbox.notify());
    driver.onWakeUp(() => {
      this.#woken = true;
      this.#inbox.notify();
    });
  }

  /** Returns the exit status that the last prompt calls for. */
  async run(protocol: Protocol): Promise<number> {
    const inbox = this.#inbox;
    const reading =
      protocol === "json" ? readJsonPrompts(inbox, this.#printer.emit) : readConsolePrompts(inbox);
    reading.then(
      () => inbox.end(),
      (error: Error) => inbox.end(error),
    );
    let status = await this.#start();
    for (let turns = 0; !this.#driver.quitting && !this.#shutdown.signal.aborted; turns++) {
      if (protocol === "console") {
        // A script takes the marker to mean that the whole answer is out.
        await Promise.race([stdout.drained(), this.#shutdown.requested]);
        stderr.write("+DWARFSTAR_WAITING\n");
      }
      if (!(await this.#awaitWork(turns > 0))) {
        break;
      }
      await this.#runNext(protocol);
      status = this.#driver.exitStatus;
    }
    if (inbox.failure !== undefined) {
      throw inbox.failure;
    }
    return status;
  }

  /** A model that does not open ends nothing: commands still work, and `/model` can mend it. */
  async #start(): Promise<number> {
    try {
      await this.#driver.start(this.#shutdown.signal);
      return EXIT.done;
    } catch (error) {
      if (!this.#shutdown.signal.aborted) {
        this.#printer.emit({ type: "notice", level: "error", text: describeError(error) });
      }
      return exitStatusOf(error);
    }
  }

  /** Returns false when there will be no more. */
  async #awaitWork(mayIdle: boolean): Promise<boolean> {
    while (!this.#shutdown.signal.aborted) {
      if (this.#inbox.requests.length > 0 || this.#inbox.ended) {
        return this.#inbox.requests.length > 0;
      }
      if (this.#woken && this.#driver.pendingWakeUps() > 0) {
        return true;
      }
      if (mayIdle) {
        this.#driver.idle();
      }
      await this.#inbox.changed();
    }
    return false;
  }

  async #runNext(protocol: Protocol): Promise<void> {
    const { requests } = this.#inbox;
    const automatic = requests.length === 0;
    // An automatic turn joins the queue too, where an interrupt can find it.
    const request = (requests[0] ??= { text: "", controller: new AbortController() });
    const signal = AbortSignal.any([request.controller.signal, this.#shutdown.signal]);
    if (automatic) {
      await this.#resume(signal);
    } else if (protocol === "json" || request.text !== "") {
      await this.#driver.submit(request.text, signal);
    }
    requests.shift();
    this.#inbox.notify();
  }

  async #resume(signal: AbortSignal): Promise<void> {
    const jobs = this.#driver.pendingWakeUps();
    this.#woken = false;
    stderr.write(`+DWARFSTAR_JOBS_FINISHED ${jobs}\n`);
    this.#printer.announceWakeUp?.(jobs);
    await this.#driver.resume(signal);
  }
}

/** The prompts that have arrived and not ended. The first is the one that runs. */
class Inbox {
  readonly requests: Request[] = [];
  ended = false;
  failure: Error | undefined;
  #changed = Promise.withResolvers<void>();

  add(text: string): void {
    this.requests.push({ text, controller: new AbortController() });
    this.notify();
  }

  /** Reading waits here, so that a sender who never stops is held back by the pipe. */
  async room(): Promise<void> {
    while (
      isBacklog(
        this.requests.length,
        this.requests.reduce((sum, { text }) => sum + text.length, 0),
      )
    ) {
      await this.changed();
    }
  }

  end(failure?: Error): void {
    this.ended = true;
    this.failure = failure;
    this.notify();
  }

  notify(): void {
    this.#changed.resolve();
    this.#changed = Promise.withResolvers();
  }

  changed(): Promise<void> {
    return this.#changed.promise;
  }
}

/** Each burst of input is one prompt. */
async function readConsolePrompts(inbox: Inbox): Promise<void> {
  const stdin = new Stdin();
  while (!stdin.ended) {
    const text = (await stdin.readUntilSilence(CONSOLE_SILENCE_MS, await stdin.read())).trim();
    if (text !== "" || !stdin.ended) {
      inbox.add(text);
    }
    await inbox.room();
  }
}

async function readJsonPrompts(inbox: Inbox, emit: Emit): Promise<void> {
  let number = 0;
  for await (const line of readLines(new Stdin())) {
    number += 1;
    const problem = line.trim() === "" ? undefined : takeJsonLine(line, inbox);
    if (problem !== undefined) {
      emit({ type: "notice", level: "warning", text: `Input line ${number} was skipped: ${problem}.` });
    }
    await inbox.room();
  }
}

/** Returns what is wrong with the line, if anything. */
function takeJsonLine(line: string, inbox: Inbox): string | undefined {
  const message = parseJsonObject(line);
  if (message === undefined) {
    return "it is not a JSON object";
  }
  if (message.type === "interrupt") {
    inbox.requests[0]?.controller.abort();
    return undefined;
  }
  if (message.type !== "prompt") {
    return '"type" must be "prompt" or "interrupt"';
  }
  if (typeof message.text !== "string") {
    return '"text" must be a string';
  }
  inbox.add(message.text);
  return undefined;
}

async function* readLines(stdin: Stdin): AsyncGenerator<string> {
  let line = "";
  for (let piece = await stdin.read(); piece !== ""; piece = await stdin.read()) {
    const [first = "", ...later] = piece.split("\n");
    line += first;
    checkInputSize(line.length);
    for (const next of later) {
      yield line;
      line = next;
    }
  }
  yield line;
}
