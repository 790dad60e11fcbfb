import { emulate } from "./emulator.ts";
import { executable, lendEngine } from "./plank.ts";

export const KEY = {
  enter: "\r",
  escape: "\x1b",
  interrupt: "\x03",
  leave: "\x04",
  backspace: "\x7f",
  shiftTab: "\x1b[Z",
  up: "\x1b[A",
  down: "\x1b[B",
  left: "\x1b[D",
};

export const paste = (text) => `\x1b[200~${text}\x1b[201~`;

/** Shorter than a test's timeout, so that a failure can show the screen. */
const PATIENCE_MS = 60_000;

/** Longer than the quiet that a question needs before it takes a key. */
const QUESTION_PAUSE_MS = 500;

/**
 * Runs plank's REPL on a pseudo-terminal. An `await using` block ends it.
 * `wrap` turns plank's argument list into the command to run, such as a shell around it.
 */
export function startTerminal(
  space,
  args,
  { env = {}, columns = 80, rows = 40, wrap = (argv) => argv } = {},
) {
  lendEngine(space, args);
  const decoder = new TextDecoder();
  const closed = Promise.withResolvers();
  let output = "";
  let ended = false;
  const child = Bun.spawn(wrap([space.executable ?? executable, ...args]), {
    cwd: space.cwd,
    env: { ...space.env, TERM: "xterm-256color", ...env },
    // Only a terminal that is given inline becomes the controlling one.
    terminal: {
      cols: columns,
      rows,
      data: (_terminal, bytes) => (output += decoder.decode(bytes, { stream: true })),
      exit: () => closed.resolve((ended = true)),
    },
  });
  const terminal = {
    child,
    /** Every byte that plank wrote, escape sequences included. */
    output: () => output,
    /** What a person would see, scrollback included: `{ text, lines, cursor }`. */
    screen: () => emulate(output, columns),
    type: (keys) => void child.terminal.write(keys),
    /** Waits until the screen shows a text or pattern, or a function of the screen's text holds. Returns that text. */
    async see(wanted) {
      const deadline = performance.now() + PATIENCE_MS;
      for (;;) {
        const last = ended || performance.now() > deadline;
        const { text } = terminal.screen();
        if (shows(text, wanted)) {
          return text;
        }
        if (last) {
          throw new Error(`plank did not show ${wanted}:\n${text}`);
        }
        await Bun.sleep(20);
      }
    },
    /** Waits for an empty prompt with nothing running. */
    ready: () => terminal.see(/(^|\n)›(\n(?![⠀-⣿]).*)?$/),
    /** Sends a line once plank is ready for one. */
    async send(text) {
      await terminal.ready();
      terminal.type(text + KEY.enter);
    },
    /** Answers the question that is on screen, or about to be, with the choice that `word` spells. */
    async answer(word) {
      const open = /◆[^◇■]*└$/;
      await terminal.see(open);
      await Bun.sleep(QUESTION_PAUSE_MS);
      terminal.type(word + KEY.enter);
    },
    /** Answers an approval with No, and then says what to do instead, if anything. */
    async decline(instead = "") {
      await terminal.answer("n");
      await terminal.see(/Say what to do instead.*$/);
      terminal.type(instead + KEY.enter);
    },
    /** Waits for the end, with all output read, and returns the exit status. */
    async exited() {
      await closed.promise;
      return child.exited;
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
      child.terminal.close();
    },
  };
  return terminal;
}

function shows(text, wanted) {
  if (typeof wanted === "function") {
    return wanted(text);
  }
  return typeof wanted === "string" ? text.includes(wanted) : wanted.test(text);
}
