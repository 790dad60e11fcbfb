import type { DisplaySettings } from "../../core/driver.ts";
import { stdout } from "../outlet.ts";

const BELL = "\x07";

/** Fixed texts, since they travel inside an escape sequence and may show on a locked screen. */
const MESSAGES = {
  done: "plank has finished",
  stopped: "plank stopped before it finished",
  question: "plank has a question",
};

/** Calls back a user who may have turned to something else. */
export class Bell {
  readonly #settings: () => DisplaySettings;
  #lastInputAt = performance.now();

  constructor(settings: () => DisplaySettings) {
    this.#settings = settings;
  }

  /** The user has just done something. */
  reset(): void {
    this.#lastInputAt = performance.now();
  }

  ring(occasion: keyof typeof MESSAGES): void {
    const { notify, notifyAfterSec } = this.#settings();
    const isDue = performance.now() - this.#lastInputAt >= notifyAfterSec * 1000;
    if (isDue && notify !== "off" && process.stdout.isTTY) {
      const notifies = notify === "auto" && showsNotifications(process.env);
      stdout.write(notifies ? `\x1b]9;${MESSAGES[occasion]}${BELL}` : BELL);
    }
  }
}

/** Whether OSC 9 raises a desktop notification. tmux and screen drop it, and pass the bell on. */
export function showsNotifications({ TERM = "", TERM_PROGRAM = "", TMUX, STY }: NodeJS.ProcessEnv): boolean {
  const isKnown = ["iTerm.app", "WezTerm", "ghostty"].includes(TERM_PROGRAM) || /kitty|ghostty/.test(TERM);
  return isKnown && TERM !== "dumb" && !TMUX && !STY;
}
