import { wireSafety } from "../../agent/safety.ts";
import { configure } from "../../config/configured.ts";
import type { CommandLine } from "../../config/configured.ts";
import type { Emit } from "../../core/events.ts";
import { EXIT } from "../../core/failure.ts";
import { nobody } from "../../core/person.ts";
import { sanitize } from "../../core/sanitize.ts";
import { findProjectRoot, openHome } from "../../platform/home.ts";
import { realPath } from "../../platform/paths.ts";
import { Ticker } from "../../ui/headless/ticker.ts";
import { stderr, stdout } from "../../ui/outlet.ts";
import { Shutdown } from "../../ui/shutdown.ts";
import { runIndex } from "./index/command.ts";
import { accessIndex } from "./index/open.ts";

/** It builds no agent, so it needs no chat model. */
export async function runIndexCommand(commandLine: CommandLine): Promise<number> {
  const shutdown = new Shutdown();
  const ticker = new Ticker();
  const emit: Emit = (event) => {
    ticker.observe(event);
    if (event.type === "notice") {
      ticker.clear();
      stderr.write(`${sanitize(event.text)}\n`);
    }
  };
  const cwd = realPath(process.cwd(), ".");
  const projectRoot = findProjectRoot(cwd);
  const configured = await configure({
    commandLine,
    home: openHome(),
    cwd,
    projectRoot,
    emit,
    person: nobody,
  });
  const { gate } = await wireSafety(configured);
  const access = accessIndex(
    configured,
    (path) => gate.mayRead(path),
    () => cwd,
  );
  let status: number = EXIT.failed;
  try {
    const { ok, text, data } = await runIndex(access, commandLine.words.slice(1).join(" "), shutdown.signal);
    ticker.clear();
    stdout.write(`${commandLine.value("ui") === "json" ? JSON.stringify(data) : sanitize(text)}\n`);
    status = ok ? EXIT.done : EXIT.failed;
  } catch (error) {
    if (!shutdown.signal.aborted) {
      throw error;
    }
  } finally {
    ticker.clear();
    await access.close();
  }
  return shutdown.finish(status, undefined);
}
