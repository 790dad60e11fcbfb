// A scenario drives the executable, and all that it sees is compared with recordings/NAME.txt.
// README.md, beside this file, says how to read and rewrite a recording.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { expectGolden } from "../support/golden.ts";
import { runPlank, startJson } from "../support/plank.ts";
import { Disk } from "./disk.ts";
import { scriptedModel } from "./model.ts";
import { mask, normaliser } from "./normalise.ts";
import { steadyWorkspace } from "./place.ts";
import { Recording } from "./recording.ts";
import { RequestLog } from "./requests.ts";

export { call } from "../support/scripted-server.ts";

/** One reply that makes several calls, each given as `[name, arguments]`. */
export const calls = (...list) => ({ calls: list.map(([name, args = {}]) => ({ name, arguments: args })) });

/** Lines that a recording abridges. */
export const filler = (count) =>
  Array.from({ length: count }, (_, index) => `filler line ${index + 1}\n`).join("");

/** A hook that has its input recorded, and then runs `command` with that input in `$input`. */
export function hook(command = "true", matcher) {
  const line = `input=$(cat); printf '%s\\n' "$input" >> "$HOOK_INPUTS"; ${command}`;
  return { matcher, hooks: [{ type: "command", command: line }] };
}

/**
 * `setup` may have `files`, `settings` and `hooks` (the user's), `git`, `provider` and `window`. `logs: false` leaves out
 * session logs that would only repeat the events, and `spellOut` writes the shared prefix in full.
 */
export function scenario(name, setup, play) {
  // The recordings are Linux's: the prompt names the system, so every estimate of tokens differs on a Mac.
  test.if(process.platform === "linux")(name, async () => {
    using stage = new Stage(setup, setup.spellOut ? undefined : await sharedPrefix());
    await stage.orShowWhereItHung(play(stage));
    expectGolden(join(import.meta.dir, "recordings", `${name}.txt`), String(stage.recording));
  });
}

/** Shorter than a test's timeout, so that a failure can show how far the scenario came. */
const PATIENCE_MS = 100_000;

let shared;

/** Names for the default system prompt and declarations, which recordings/prefix.txt alone spells out. */
function sharedPrefix() {
  return (shared ??= (async () => {
    using stage = new Stage({});
    stage.model.will(["Hello."]);
    await runPlank(stage.space, [...stage.model.args, "-p", "Hello"]);
    const [{ body }] = stage.model.take();
    const names = [
      [body.messages[0].content, "<system prompt>"],
      [body.tools, "<default tools>"],
      [body.tools.map((tool) => tool.function), "<default tools>"],
      ...body.tools.flatMap((tool) => {
        const { name, description, parameters } = tool.function;
        const forms = [tool, tool.function, { name, description, input_schema: parameters }];
        return forms.map((form) => [form, `<tool ${name}>`]);
      }),
    ];
    return new Map(names.map(([value, name]) => [JSON.stringify(value), name]));
  })());
}

class Stage {
  #disk;
  #requests;
  #logs;
  #child;

  constructor({ files, settings, hooks, git, provider = "openai", window = 131_072, logs = true }, known) {
    this.space = steadyWorkspace(files);
    /** A scenario adds any other path that it makes. */
    this.paths = { "<root>": this.space.root };
    this.model = scriptedModel({ provider, window, mask: (text) => mask(text, this.paths) });
    this.recording = new Recording(normaliser(this.paths), known);
    this.#disk = new Disk(this.space, this.recording);
    this.#requests = new RequestLog(this.recording);
    this.#logs = logs;
    for (const [name, value] of Object.entries({ settings, hooks }).filter(([, given]) => given)) {
      this.write(`../home/.plank/${name}.json`, JSON.stringify(value));
    }
    if (git) {
      this.shell("git init -q -b main && git add -A && git commit -q -m Start");
    }
    this.#disk.accept();
  }

  /** Changes a file behind plank's back. */
  write(path, content) {
    this.space.write(path, content);
    this.#disk.accept();
  }

  /** Sets up the user's MCP servers. */
  serve(mcpServers) {
    this.write("../home/.plank/.mcp.json", JSON.stringify({ mcpServers }));
  }

  shell(line) {
    const { success, stdout, stderr } = Bun.spawnSync(["/bin/sh", "-ec", line], this.space);
    expect(success, `${line}: ${stderr}`).toBe(true);
    this.#disk.accept();
    return stdout.toString();
  }

  /** Runs plank to its end, with the scripted model if there are `replies`. */
  async run(args, { replies, input, env } = {}) {
    this.recording.heading(`# plank ${args.join(" ")}`);
    this.model.will(replies ?? []);
    const run = await runPlank(this.space, [...(replies ? this.model.args : []), ...args], { input, env });
    this.recordExit(run);
    return run;
  }

  /** Talks to one `--ui json` process. */
  async talk(args, converse, { env } = {}) {
    this.recording.heading(`# plank --ui json ${args.join(" ")}`.trimEnd());
    const flags = args.includes("-m") ? args : [...this.model.args, ...args];
    await using plank = startJson(this.space, flags, { env });
    this.#child = plank.child;
    const isEnd = (event) => event.type === "end";
    /** Records what follows `act`, up to the event that `until` matches. */
    const step = async (title, replies, { act, until = isEnd } = {}) => {
      this.recording.heading(title);
      this.model.will(replies);
      await act?.();
      const seen = await plank.until(until);
      for (const { type, ...event } of joinPieces(seen.events)) {
        this.recording.add(type, event);
      }
      this.recordEffects();
      return seen;
    };
    const say = (text, ...replies) =>
      step(`> ${text}`, replies, { act: () => plank.send({ type: "prompt", text }) });
    const commands = async (...texts) => {
      for (const text of texts) {
        await say(text);
      }
    };
    await converse({ say, commands, step, send: (message) => plank.send(message) });
    this.recording.heading("> (end of input)");
    this.recordExit({ status: await plank.finish(), stderr: await plank.stderr });
  }

  /** What a step did besides printing. */
  recordEffects() {
    this.#disk.recordHookInputs();
    for (const request of this.model.take()) {
      expect(request.scripted, `A request had no scripted reply:\n${this.#lastLines()}`).toBe(true);
      this.#requests.add(request);
    }
    expect(this.model.waiting, `Replies were left over:\n${this.#lastLines()}`).toEqual([]);
    this.#disk.recordFiles("project");
  }

  recordExit({ status, stdout, stderr }) {
    for (const [name, text] of Object.entries({ stdout, stderr }).filter(([, given]) => given)) {
      this.recording.add(name, text);
    }
    this.recording.add("exit", status);
    this.recordEffects();
    this.#disk.recordFiles("home/.plank");
    if (this.#logs) {
      this.#disk.recordLogs();
    }
  }

  async orShowWhereItHung(work) {
    const { promise, reject } = Promise.withResolvers();
    const timer = setTimeout(
      () => reject(new Error(`The scenario hung:\n${this.#lastLines()}`)),
      PATIENCE_MS,
    );
    await Promise.race([work, promise]).finally(() => clearTimeout(timer));
  }

  #lastLines() {
    return String(this.recording).split("\n").slice(-25).join("\n");
  }

  [Symbol.dispose]() {
    this.#child?.kill("SIGKILL");
    this.model[Symbol.dispose]();
    this.space[Symbol.dispose]();
  }
}

/** Where streamed text is split depends on timing. */
function joinPieces(events) {
  const joined = [];
  for (const event of events) {
    if (["text", "thinking"].includes(event.type) && joined.at(-1)?.type === event.type) {
      joined.at(-1).text += event.text;
    } else {
      joined.push({ ...event });
    }
  }
  return joined;
}
