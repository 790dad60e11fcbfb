import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { Slots } from "../../core/slots.ts";
import { plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { waitFor } from "../../core/waiting.ts";
import { isLocal } from "../../engine/slot.ts";
import type { PlanMode } from "../planning/plan-mode.ts";
import { TaskList } from "../planning/tasks.ts";
import type { Isolation, WorktreeManager } from "../worktrees/manager.ts";
import type { Assignment } from "./assignment.ts";
import { SubagentModels } from "./models.ts";
import { resultOf } from "./report.ts";
import { type Stop, Subagent } from "./subagent.ts";

export const MOST_UNFINISHED = 100;
/** Older finished subagents are forgotten. */
const MOST_FINISHED = 100;
const MOST_UNREAD_MESSAGES = 20;
const LIVE_ON_A_SERVER = 4;
/** A resumed conversation still speaks of its subagents, so their numbers are not given out again. */
const LAST_NUMBER_KEY = "subagents.lastNumber";

/** Every subagent of the session, and the messages between them. An agent is known by its lane. */
export class Team {
  readonly host: Host;
  readonly models: SubagentModels;
  readonly slots = new Slots(() => mostLive(this.host));
  readonly #planMode: PlanMode;
  readonly #worktrees: WorktreeManager;
  readonly #agents = new Map<string, Subagent>();
  readonly #mail = new Map<string, string[]>();
  #lastNumber = 0;

  constructor(host: Host, planMode: PlanMode, worktrees: WorktreeManager) {
    this.host = host;
    this.models = new SubagentModels(host);
    this.#planMode = planMode;
    this.#worktrees = worktrees;
  }

  all(): Subagent[] {
    return [...this.#agents.values()];
  }

  busy(): Subagent[] {
    return this.all().filter((agent) => agent.busy);
  }

  /** Those whose result `lane` has not been given, finished or not. */
  owedTo(lane: string): Subagent[] {
    return this.all().filter((agent) => agent.owedTo === lane);
  }

  find(target: string): Subagent {
    const wanted = target.trim().toLowerCase();
    const byId = this.#agents.get(wanted) ?? this.#agents.get(`agent-${wanted}`);
    const matches = byId ? [byId] : this.all().filter(({ assignment }) => assignment.name === wanted);
    const open = matches.length > 1 ? matches.filter(({ status }) => status !== "closed") : matches;
    if (open.length === 1 && open[0] !== undefined) {
      return open[0];
    }
    const labels = (open.length > 0 ? open : this.all().slice(-20)).map(({ label }) => label).join(", ");
    const problem = open.length > 0 ? "several subagents are named" : "there is no subagent";
    throw new Failure(
      `${problem} "${target}". ${labels ? `Use an id: ${labels}.` : "None has been started."}`,
    );
  }

  /** Starts all or none. Those past the limit on live agents wait for a slot. */
  start(assignments: Assignment[], turn: Turn, foreground: boolean): Subagent[] {
    if (this.busy().length + assignments.length > MOST_UNFINISHED) {
      throw new Failure(
        `at most ${MOST_UNFINISHED} subagents can be unfinished. Wait for some, or close them.`,
      );
    }
    this.#forgetOldest();
    this.#lastNumber = Math.max(this.#lastNumber, Number(turn.conversation.state(LAST_NUMBER_KEY) ?? 0));
    turn.conversation.setState(LAST_NUMBER_KEY, this.#lastNumber + assignments.length);
    return assignments.map((assignment) => {
      const id = `agent-${++this.#lastNumber}`;
      const agent = new Subagent(this, id, assignment, this.#agents.get(turn.lane), turn);
      this.#agents.set(id, agent);
      this.#run(agent, assignment.task, turn, foreground);
      return agent;
    });
  }

  /** Starting a subagent has no effect for the gate to judge, so the modes that change nothing are checked here. */
  async isolate(label: string, cwd: string, signal: AbortSignal): Promise<Isolation> {
    const mode = this.#planMode.on ? "plan" : this.host.settings["safety.approve"];
    if (mode === "plan" || mode === "preview") {
      throw new Failure(`it needs a worktree, and none is made in ${mode} mode. Use another subagent.`);
    }
    return this.#worktrees.isolate(label, cwd, signal);
  }

  /** Waits until `agents` have ended, the timeout or an interrupt, whichever is first. */
  async wait(agents: Subagent[], turn: Pick<Turn, "lane" | "signal">, timeoutMs?: number): Promise<void> {
    const waiting = waitFor(allDone(agents), timeoutMs && timeoutMs / 1000, turn.signal);
    await (this.#agents.get(turn.lane)?.standAside(waiting, turn.signal) ?? waiting);
  }

  /** Starts subagents and sees them to their end, which an interrupt only hastens. */
  async complete(assignments: Assignment[], turn: Turn): Promise<Subagent[]> {
    const agents = this.start(assignments, turn, true);
    const ended = allDone(agents);
    await this.wait(agents, turn);
    await ended;
    return this.collect(agents, turn.lane);
  }

  /** Notes that `lane` is being given the results of those that have one. */
  collect(agents: Subagent[], lane: string): Subagent[] {
    for (const agent of agents.filter(({ busy, owedTo }) => !busy && owedTo === lane)) {
      agent.owedTo = undefined;
    }
    return agents;
  }

  /** Returns what became of the message. */
  send(target: string, input: string, interrupt: boolean, turn: Turn): string {
    const agent = target.trim().toLowerCase() === MAIN_LANE ? undefined : this.find(target);
    const lane = agent?.id ?? MAIN_LANE;
    if (lane === turn.lane) {
      throw new Failure("you cannot send input to yourself.");
    }
    if (agent?.assignment.definition.alone) {
      throw new Failure(`${lane} works alone, and takes no messages.`);
    }
    if (interrupt && (agent === undefined || this.#isAbove(agent, turn))) {
      throw new Failure(`${lane} cannot be interrupted by you. Send it again without interrupt.`);
    }
    const text = `Message from ${turn.lane}:\n${input}`.toWellFormed();
    if (agent !== undefined && !agent.busy) {
      this.#restart(agent, text, turn);
      return `${lane} is at work again, in the background.`;
    }
    if (agent !== undefined && interrupt) {
      agent.redirect(text);
      return `${lane} was interrupted, and goes on from your message.`;
    }
    this.#post(lane, text);
    return `${lane} gets the message at its next step.`;
  }

  mailFor(lane: string): readonly string[] {
    return this.#mail.get(lane) ?? [];
  }

  takeMail(lane: string): readonly string[] {
    const mail = this.mailFor(lane);
    this.#mail.delete(lane);
    return mail;
  }

  async close(agent: Subagent, turn: Turn): Promise<void> {
    if (this.#isAbove(agent, turn)) {
      throw new Failure("you cannot close yourself, or an agent that started you.");
    }
    agent.stop("closed");
    await agent.done;
  }

  /** Returns how many were at work. */
  async stopAll(reason: Stop): Promise<number> {
    const busy = this.busy();
    busy.forEach((agent) => agent.stop(reason));
    await allDone(busy);
    return busy.length;
  }

  /** For when the conversation that they worked for is left. */
  async disband(): Promise<void> {
    const stopped = this.stopAll("closed");
    this.#agents.clear();
    this.#mail.clear();
    const count = await stopped;
    if (count > 0) {
      this.host.warn(`Closed ${plural(count, "unfinished subagent")}.`);
    }
  }

  #run(agent: Subagent, prompt: string, turn: Turn, foreground: boolean): void {
    agent.start(prompt, turn, foreground);
    agent.done = agent.done.then(() => this.#finished(agent));
  }

  #finished(agent: Subagent): void {
    const { id, status, result, assignment, activity } = agent;
    if (!this.#agents.has(id)) {
      return;
    }
    // Its own subagents end with it, and nobody is left to read their reports.
    for (const child of this.owedTo(id)) {
      child.owedTo = undefined;
    }
    if (this.takeMail(id).length > 0) {
      result.remarks.push("It ended before it read its last message.");
    }
    const outcome = status.replace("_", " ") + (result.problem ? `: ${result.problem}` : "");
    activity.say(
      `${outcome} (${plural(activity.turns, "step")})`,
      status === "failed" ? "warning" : undefined,
    );
    if (assignment.workItem !== undefined) {
      const tasks = new TaskList(this.host.conversation());
      tasks.recordResult(assignment.workItem.id, `${id} ${status}: ${resultOf(agent)}`);
    }
    this.host.wake();
  }

  #restart(agent: Subagent, prompt: string, turn: Turn): void {
    if (agent.status === "closed" || agent.status === "timed_out" || agent.assignment.definition.isolated) {
      throw new Failure(`${agent.id} is closed. Start another with agent.`);
    }
    if (agent.owedTo !== undefined) {
      this.#post(agent.owedTo, `${agent.id} had ${agent.status} before its new input:\n${resultOf(agent)}`);
    }
    this.#run(agent, prompt, turn, false);
  }

  #post(lane: string, text: string): void {
    if (this.mailFor(lane).length >= MOST_UNREAD_MESSAGES) {
      throw new Failure(`${lane} has ${MOST_UNREAD_MESSAGES} unread messages. Wait before you send more.`);
    }
    this.#mail.set(lane, [...this.mailFor(lane), text]);
    this.host.wake();
  }

  /** Whether stopping `agent` would stop the caller too. */
  #isAbove(agent: Subagent, { lane }: Turn): boolean {
    let caller = this.#agents.get(lane);
    while (caller !== undefined && caller !== agent) {
      caller = caller.parent;
    }
    return caller !== undefined;
  }

  #forgetOldest(): void {
    const finished = this.all().filter(({ busy, owedTo }) => !busy && owedTo === undefined);
    for (const { id } of finished.slice(0, -MOST_FINISHED)) {
      this.#agents.delete(id);
    }
  }
}

function allDone(agents: Subagent[]): Promise<unknown> {
  return Promise.all(agents.map(({ done }) => done));
}

function mostLive({ settings, engines }: Host): number {
  const slots = engines.info?.slots ?? (isLocal(engines.engine) ? 1 : Infinity);
  return settings["agents.maxLive"] ?? Math.min(slots, LIVE_ON_A_SERVER);
}
