import { EXIT, Failure, UsageError } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { suggestModels } from "./catalogue.ts";
import { isEmbeddingModel } from "./check.ts";
import { listModels } from "./choices.ts";
import { checkStored } from "./locate.ts";
import type { MachineFacts } from "./machine.ts";
import { removeModel } from "./manage.ts";
import { type Progress, obtainModel } from "./obtain.ts";
import { type HubReference, formatReference, parseReference } from "./reference.ts";
import { ModelStore, type StoredModel } from "./store.ts";

const USAGE = "plank models [list | pull [hf:OWNER/REPO[:QUANT]] | rm hf:OWNER/REPO[:QUANT]]";

interface ProgressDisplay extends Disposable {
  show(progress: Progress): void;
}

const BAR_STEPS = 1000;

/** `plank models`. Returns the exit status. */
export async function runModels(
  [action = "list", name, ...extra]: string[],
  home: string,
  machine: () => Promise<MachineFacts>,
): Promise<number> {
  const store = new ModelStore(home);
  if (action === "list" && name === undefined) {
    console.log(listModels(store, await machine()));
  } else if (action === "pull" && extra.length === 0) {
    const wanted = name === undefined ? suggestModels(await machine()).strongest.model : parseReference(name);
    const model = await pull(wanted, store);
    const { path } = checkStored(model, store);
    const use = isEmbeddingModel(path)
      ? `To search with it, set index.embeddingModel to ${formatReference(model)}`
      : `Run it with: plank -m ${forShell(formatReference(model))}`;
    process.stderr.write(`Ready. ${use}\n`);
    console.log(path);
  } else if (action === "rm" && name !== undefined && extra.length === 0) {
    console.log(removeModel(parseReference(name), store));
  } else {
    throw new UsageError(`Usage: ${USAGE}`);
  }
  return EXIT.done;
}

async function pull(reference: HubReference, store: ModelStore): Promise<StoredModel> {
  const interruption = new AbortController();
  const interrupt = () =>
    interruption.abort(new Failure("Interrupted. Run the same command to resume.", EXIT.interrupted));
  process.once("SIGINT", interrupt);
  process.once("SIGTERM", interrupt);
  using display = await openProgressDisplay();
  return await obtainModel(reference, {
    store,
    signal: interruption.signal,
    emit: (progress) => display.show(progress),
  });
}

/** A reference may hold spaces and brackets, but never a quote. */
function forShell(reference: string): string {
  return /^[\w:/.-]+$/.test(reference) ? reference : `'${reference}'`;
}

/** Shows a download's progress on standard error: a bar on a terminal, and otherwise a line at each tenth. */
async function openProgressDisplay(): Promise<ProgressDisplay> {
  return process.stderr.isTTY && process.env.TERM !== "dumb" ? openBar() : openLines();
}

function openLines(): ProgressDisplay {
  let shown = "";
  return {
    show(progress) {
      const step = `${progress.activity} ${Math.floor(10 * shareOf(progress))}`;
      if (step !== shown) {
        shown = step;
        process.stderr.write(`${[progress.activity, ...figures(progress)].join(", ")}\n`);
      }
    },
    [Symbol.dispose]() {},
  };
}

async function openBar(): Promise<ProgressDisplay> {
  const { progress: createBar } = await import("@clack/prompts");
  const bar = createBar({
    output: process.stderr,
    max: BAR_STEPS,
    size: 24,
    withGuide: false,
    cancelMessage: "Stopped",
  });
  let activity: string | undefined;
  let steps = 0;
  return {
    show(progress) {
      if (progress.activity !== activity) {
        bar.clear();
        activity = progress.activity;
        process.stderr.write(`${activity}\n`);
        bar.start();
        reclaimInterrupt();
      }
      const reached = Math.floor(BAR_STEPS * shareOf(progress));
      bar.advance(reached - steps, figures(progress).join(", "));
      steps = reached;
    },
    [Symbol.dispose]: () => bar.clear(),
  };
}

/** clack reads the keyboard while it draws, and answers Ctrl-C or Escape by exiting with status 0. */
function reclaimInterrupt(): void {
  process.stdin.removeAllListeners("keypress");
  if (process.stdin.isTTY) {
    process.stdin.setRawMode(false);
  }
  process.stdin.pause();
}

function shareOf({ done = 0, total }: Progress): number {
  return total ? done / total : 0;
}

function figures({ done = 0, total, secondsLeft }: Progress): string[] {
  const amount = total === undefined ? [] : [`${formatBytes(done)} of ${formatBytes(total)}`];
  if (!secondsLeft) {
    return amount;
  }
  return [...amount, secondsLeft < 90 ? `${secondsLeft} s left` : `${Math.round(secondsLeft / 60)} min left`];
}
