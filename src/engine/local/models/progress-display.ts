import { formatBytes } from "../../../core/text.ts";
import type { Progress } from "./meter.ts";

export interface ProgressDisplay extends Disposable {
  show(progress: Progress): void;
}

const BAR_STEPS = 1000;

/** Shows a download's progress on standard error: a bar on a terminal, and otherwise a line at each tenth. */
export async function openProgressDisplay(): Promise<ProgressDisplay> {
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
