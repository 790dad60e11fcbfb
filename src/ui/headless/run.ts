import type { Connect, Driver } from "../../core/driver.ts";
import { describeError, exitStatusOf } from "../../core/failure.ts";
import { nobody } from "../../core/person.ts";
import { reportFatal } from "../outlet.ts";
import { Shutdown } from "../shutdown.ts";
import { type Printer, TextPrinter, jsonPrinter } from "./printers.ts";
import { type Protocol, PromptServer } from "./serve.ts";
import { type OneTurn, readTurnInput } from "./stdin.ts";

/** Runs one turn, or without `oneTurn` serves stdin until it ends. Returns the exit status. */
export async function runHeadless(connect: Connect, protocol: Protocol, oneTurn?: OneTurn): Promise<number> {
  const shutdown = new Shutdown();
  const printer: Printer = protocol === "json" ? jsonPrinter() : new TextPrinter();
  const work = (driver: Driver) =>
    oneTurn
      ? answerOnce(driver, oneTurn, printer, shutdown)
      : new PromptServer(driver, printer, shutdown).run(protocol);
  let driver: Driver | undefined;
  let status: number;
  try {
    driver = await connect({ emit: printer.emit, person: nobody });
    printer.display = driver.display.bind(driver);
    status = await work(driver);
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
