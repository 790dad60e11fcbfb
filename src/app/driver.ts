import { type Invocation, basicCommands, findCommand, parseInvocation } from "../agent/commands.ts";
import { measure } from "../agent/compaction/size.ts";
import { type Host, mainTurn } from "../agent/host.ts";
import type { Agent, Outcome } from "../agent/loop.ts";
import { keepsReasoningNow } from "../agent/request.ts";
import { draftReader } from "../agent/work-ahead.ts";
import type { DisplaySettings, Driver, Exchange, Status } from "../core/driver.ts";
import { MAIN_LANE } from "../core/engine.ts";
import type { EndReason } from "../core/events.ts";
import { EXIT, Failure, UsageError, describeError, exitStatusOf } from "../core/failure.ts";
import { Pager } from "../core/page.ts";
import { plural } from "../core/text.ts";
import type { SlashCommand, Turn } from "../core/turn.ts";
import { isLocal } from "../engine/slot.ts";
import { withoutSkip } from "../features/code-search/index/retrieval.ts";
import { attachMentions } from "../features/files/attachments.ts";
import { listFilesNow } from "../features/files/search/ripgrep.ts";
import { keepAwake } from "../platform/awake.ts";
import type { Assembly } from "./assemble.ts";
import { IdleWork } from "./idle.ts";

const exitStatuses: Record<EndReason, number> = {
  done: EXIT.done,
  interrupted: EXIT.interrupted,
  max_steps: EXIT.failed,
  loop: EXIT.failed,
  error: EXIT.failed,
};

/** Routes a UI's input to a command, a feature or the loop. */
export class AgentDriver implements Driver {
  quitting = false;
  exitStatus: number = EXIT.done;
  readonly #host: Host;
  readonly #agent: Agent;
  readonly #assembly: Assembly;
  readonly #wakeUps: EventTarget;
  readonly #idle: IdleWork;
  readonly #pager = new Pager();
  readonly #queued: string[] = [];
  #announced = "";
  #closing: Promise<boolean> | undefined;

  constructor(assembly: Assembly, wakeUps: EventTarget) {
    const { host } = assembly;
    const { agent } = host;
    this.#assembly = assembly;
    this.#host = host;
    this.#agent = agent;
    this.#wakeUps = wakeUps;
    this.#idle = new IdleWork(agent.features, draftReader(host), (error) => this.#report(error));
    const quit = () => (this.quitting = true);
    const commands = basicCommands(() => this.commands(), quit);
    agent.features.push({ commands, beforeStep: (turn) => this.#joinQueued(turn) });
  }

  get cwd(): string {
    return this.#host.folder();
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.#host.engines.open(signal);
    this.#announce();
  }

  submit(text: string, signal: AbortSignal, piped?: string): Promise<EndReason> {
    return this.#conclude(() => this.#route(text, signal, piped), signal);
  }

  resume(signal: AbortSignal): Promise<EndReason> {
    return this.#conclude(() => this.#turn(undefined, signal), signal);
  }

  interject(text: string): void {
    const invocation = parseInvocation(text);
    if (invocation && this.commands().some(({ name, immediate }) => immediate && name === invocation.name)) {
      this.#invoke(invocation, new AbortController().signal).catch((error: unknown) => this.#report(error));
    } else {
      this.#queued.push(text);
    }
  }

  queued(): readonly string[] {
    return this.#queued;
  }

  takeQueued(): string[] {
    return this.#queued.splice(0);
  }

  idle(): void {
    this.#idle.start();
  }

  /** A file that a prompt mentions goes before it, so such a prompt cannot be read ahead. */
  draft(text: string): void {
    this.#idle.draft(isPrompt(text, () => this.skills()) && !/(^|\s)@\S/.test(text) ? asPrompt(text) : "");
  }

  pendingWakeUps(): number {
    return this.#agent.features.reduce((count, feature) => count + (feature.pendingWakeUps?.() ?? 0), 0);
  }

  onWakeUp(listener: () => void): void {
    this.#wakeUps.addEventListener("wake", listener);
  }

  commands(): SlashCommand[] {
    const own = this.#agent.features.flatMap((feature) => feature.commands ?? []);
    const isFree = (skill: SlashCommand) => !own.some(({ name }) => name === skill.name);
    return [...own, ...this.skills().filter(isFree)];
  }

  skills(): SlashCommand[] {
    return this.#assembly.skills.skills();
  }

  files(): string[] {
    return listFilesNow(this.#host.home, this.cwd);
  }

  status(): Status {
    // Asking for the conversation freezes its prefix, which should wait until the window is known.
    const { info } = this.#host.engines;
    const keepsReasoning = keepsReasoningNow(this.#host);
    return {
      contextUsed: info ? measure(this.#host.conversation(), keepsReasoning).used : 0,
      contextWindow: info?.contextWindow ?? 0,
      items: this.#agent.features.flatMap((feature) => feature.status?.() ?? []),
    };
  }

  cycleMode(): string {
    return this.#assembly.modes.cycle();
  }

  lastExchange(): Exchange | undefined {
    const messages = this.#host.conversation().messages();
    const start = messages.findLastIndex(({ type }) => type === "user");
    const reply = messages
      .slice(start)
      .findLast(({ type, text }) => type === "assistant" && text.trim() !== "");
    return messages[start] && { prompt: messages[start].text, answer: reply?.text ?? "" };
  }

  conversation(): ReturnType<Driver["conversation"]> {
    return this.#host.conversation();
  }

  get local(): boolean {
    return isLocal(this.#host.engines.engine);
  }

  async release(): Promise<void> {
    await this.#idle.stop();
    await this.#host.engines.release();
  }

  display(): DisplaySettings {
    const { settings } = this.#host;
    return {
      showThinking: settings["ui.showThinking"],
      showToolCalls: settings["ui.showToolCalls"],
      showToolResults: settings["ui.showToolResults"],
      notify: settings["ui.notify"],
      notifyAfterSec: settings["ui.notifyAfterSec"],
    };
  }

  close(): Promise<boolean> {
    this.#closing ??= this.#closeAll();
    return this.#closing;
  }

  /** Features first: the session is complete before any native code is asked to shut down. */
  async #closeAll(): Promise<boolean> {
    let whole = true;
    await this.#idle.stop();
    for (const part of [...this.#agent.features, this.#host.engines.engine]) {
      await part.close?.().catch((error: unknown) => {
        whole &&= !(error instanceof Failure);
        this.#report(error);
      });
    }
    return whole;
  }

  async #conclude(work: () => Promise<Outcome>, signal: AbortSignal): Promise<EndReason> {
    using _awake = keepAwake();
    let outcome: Outcome;
    try {
      await this.#idle.stop();
      signal.throwIfAborted();
      outcome = await work();
      this.exitStatus =
        exitStatuses[outcome.reason] || (outcome.check === "failed" ? EXIT.failed : EXIT.done);
    } catch (error) {
      outcome = this.#failed(error, signal);
    }
    this.#announce();
    this.#host.emit({ type: "end", ...outcome });
    return outcome.reason;
  }

  #failed(error: unknown, signal: AbortSignal): Outcome {
    if (signal.aborted) {
      this.exitStatus = EXIT.interrupted;
      return { reason: "interrupted" };
    }
    this.#report(error);
    this.exitStatus = exitStatusOf(error);
    return { reason: "error" };
  }

  async #route(text: string, signal: AbortSignal, piped: string | undefined): Promise<Outcome> {
    if (text.trim() === "") {
      throw new UsageError("The prompt is empty.");
    }
    const invocation = parseInvocation(text, () => this.skills());
    const prompt = invocation
      ? await this.#invoke(invocation, signal)
      : await this.#unlessShell(text, signal);
    if (prompt !== undefined) {
      return this.#turn(asPrompt(prompt), signal, piped);
    }
    if (piped !== undefined) {
      this.#host.warn("That command did not use the piped input.");
    }
    return { reason: signal.aborted ? "interrupted" : "done" };
  }

  /** Runs a command, and returns the prompt that it asks for, if any. */
  async #invoke({ name, argument }: Invocation, signal: AbortSignal): Promise<string | undefined> {
    const result = await findCommand(this.commands(), name).run(argument, signal);
    if (typeof result === "string") {
      this.#host.emit({ type: "output", text: `${result}\n` });
      return undefined;
    }
    return result?.prompt;
  }

  async #unlessShell(text: string, signal: AbortSignal): Promise<string | undefined> {
    if (!text.startsWith("!")) {
      return text;
    }
    await this.#assembly.shell.runTyped(text, signal);
    return undefined;
  }

  async #turn(typed: string | undefined, signal: AbortSignal, piped?: string): Promise<Outcome> {
    await this.start(signal);
    const turn = mainTurn(this.#host, this.#pager, signal);
    const open = typed === undefined ? undefined : await this.#admit(typed, turn, piped);
    const outcome = await this.#assembly.check.runTurn(turn, open);
    if (outcome.reason === "max_steps") {
      this.#host.warn(`Stopped after ${plural(this.#agent.maxSteps, "step")}.`);
    }
    return outcome;
  }

  /** Throws if a hook refuses the prompt. Otherwise returns how to append it, after the files and skills that it names. */
  async #admit(typed: string, turn: Turn, piped?: string): Promise<() => Promise<void>> {
    const shown = withoutSkip(typed) || typed;
    const text = piped === undefined ? shown : `${shown}\n\n${piped}`;
    await this.#assembly.hooks.screenPrompt(text, turn);
    return async () => {
      await attachMentions(this.#agent, typed, turn);
      for (const feature of this.#agent.features) {
        await feature.beforePrompt?.(typed, turn);
      }
      turn.conversation.append({ type: "user", text });
    };
  }

  /** Adds the prompts that were typed during the turn. A command waits for its end, and so does whatever follows one. */
  async #joinQueued(turn: Turn): Promise<void> {
    while (turn.lane === MAIN_LANE && isPrompt(this.#queued[0], () => this.skills())) {
      const text = asPrompt(this.#queued.shift() ?? "");
      const append = await this.#admit(text, turn).catch((error: unknown) => {
        this.#host.warn(`Not sent: ${text}\n${describeError(error)}`);
      });
      await append?.();
    }
  }

  /** Emits `session` whenever the session, the model or the window is not the one last named. */
  #announce(): void {
    const { info } = this.#host.engines;
    const session = info && { id: this.#host.conversation().id, ...info };
    if (session !== undefined && JSON.stringify(session) !== this.#announced) {
      this.#announced = JSON.stringify(session);
      this.#host.emit({ type: "session", ...session });
    }
  }

  #report(error: unknown): void {
    this.#host.emit({ type: "notice", level: "error", text: describeError(error) });
  }
}

/** Drops the space that kept a prompt from being read as a command. */
function asPrompt(text: string): string {
  return text.replace(/^ (?=[/!])/, "").toWellFormed();
}

function isPrompt(text: string | undefined, skills: () => SlashCommand[]): text is string {
  return text !== undefined && !text.startsWith("!") && parseInvocation(text, skills) === undefined;
}
