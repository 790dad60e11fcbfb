import type { Feature } from "../../agent/feature.ts";
import { type Agent, runTurn } from "../../agent/loop.ts";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { Pager } from "../../core/page.ts";
import type { Leave } from "../../core/slots.ts";
import { traitsOf } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { memoryConversation } from "../../session/memory.ts";
import { attachFiles } from "../files/attachments.ts";
import type { Isolation } from "../worktrees/manager.ts";
import { Activity, WorkClock } from "./activity.ts";
import { AnswerKeeper } from "./answer.ts";
import { type Assignment, briefing, stillBriefed } from "./assignment.ts";
import type { Model } from "./models.ts";
import type { Team } from "./team.ts";

export type Stop = "interrupted" | "timed_out" | "closed";
type Status = "queued" | "running" | "completed" | "failed" | Stop;

interface Result {
  /** The report, or the last thing that it said before it was stopped. */
  text: string;
  validated?: string;
  problem?: string;
  remarks: string[];
}

/** One subagent: a conversation of its own, on the lane `id`, which runs when it has a slot. */
export class Subagent {
  readonly id: string;
  readonly label: string;
  readonly parent: Subagent | undefined;
  readonly depth: number;
  readonly assignment: Assignment;
  readonly activity: Activity;
  readonly clock: WorkClock;
  status: Status = "queued";
  result: Result = { text: "", remarks: [] };
  /** The lane that has yet to be given the result. */
  owedTo: string | undefined;
  /** Settles when the present run has ended. It never rejects. */
  done: Promise<void> = Promise.resolve();
  readonly #team: Team;
  /** Where it was started. It stays there when its parent enters or leaves a worktree. */
  readonly #folder: string;
  readonly #conversation: Conversation;
  readonly #pager = new Pager();
  #leave: Leave | undefined;
  #briefing = "";
  #foreground = false;
  #stopping = new AbortController();
  #stop: Stop | undefined;
  #turn: AbortController | undefined;
  #nextPrompt: string | undefined;

  /** `turn` is the one in which it is started. */
  constructor(team: Team, id: string, assignment: Assignment, parent: Subagent | undefined, turn: Turn) {
    this.id = id;
    this.label = assignment.name === undefined ? id : `${id} ${assignment.name}`;
    this.parent = parent;
    this.depth = (parent?.depth ?? 0) + 1;
    this.assignment = assignment;
    this.activity = new Activity(this.label, team.host.emit);
    this.clock = new WorkClock(parent?.clock);
    this.#team = team;
    this.#folder = turn.cwd;
    this.#conversation = memoryConversation(turn.conversation.prefix());
  }

  get busy(): boolean {
    return this.status === "queued" || this.status === "running";
  }

  /** It never has a tool that its parent lacks. */
  permits(tool: string): boolean {
    const { kind, plumbing } = traitsOf(tool);
    const tooDeep = kind === "delegate" && this.depth >= this.#team.host.settings["agents.maxDepth"];
    const listed = plumbing || this.assignment.definition.permits(tool);
    // A mode belongs to the session that the user is in.
    return listed && !tooDeep && kind !== "switch_mode" && (this.parent?.permits(tool) ?? true);
  }

  /** Begins a run, which ends early if `caller` is interrupted. */
  start(prompt: string, caller: Turn, foreground: boolean): void {
    this.status = "queued";
    this.result = { text: "", remarks: [...this.assignment.remarks] };
    this.owedTo = caller.lane;
    this.#foreground = foreground;
    this.#stop = undefined;
    this.#stopping = new AbortController();
    this.#nextPrompt = prompt;
    this.clock.allow(this.assignment.timeoutMs ?? Infinity, () => this.stop("timed_out"));
    this.done = this.#run(AbortSignal.any([this.#stopping.signal, caller.signal]));
  }

  /** Drops what it is doing, for `prompt`. */
  redirect(prompt: string): void {
    this.#nextPrompt = this.#nextPrompt === undefined ? prompt : `${this.#nextPrompt}\n\n${prompt}`;
    this.#turn?.abort();
  }

  stop(reason: Stop): void {
    this.#stop ??= reason;
    this.#stopping.abort();
    if (reason === "closed" && !this.busy) {
      this.status = "closed";
    }
  }

  /** Its slot is free during `wait`, or the agents that it waits for might never get one. */
  async standAside(wait: Promise<unknown>, signal: AbortSignal): Promise<void> {
    this.#leaveSlot();
    await wait;
    // After an abort the turn only winds down, which needs no slot.
    await this.#takeSlot(signal).catch(() => undefined);
  }

  async #run(signal: AbortSignal): Promise<void> {
    const { definition } = this.assignment;
    let isolation: Isolation | undefined;
    try {
      await this.#takeSlot(signal);
      this.status = "running";
      const model = await this.#offClock(this.#team.models.open(definition, signal));
      isolation = definition.isolated
        ? await this.#team.isolate(`${definition.name}-${this.id}`, this.#folder, signal)
        : undefined;
      while (this.#nextPrompt !== undefined && !signal.aborted) {
        await this.#runTurn(model, isolation, signal);
      }
    } catch (error) {
      this.result.problem = signal.aborted ? undefined : describeError(error);
    }
    const stop = signal.aborted ? (this.#stop ?? "interrupted") : undefined;
    this.#leaveSlot();
    const remark = await isolation?.finish().catch(describeError);
    this.result.remarks.push(...(remark ? [remark] : []));
    this.status = stop ?? (this.result.problem === undefined ? "completed" : "failed");
  }

  async #runTurn(model: Model, isolation: Isolation | undefined, runSignal: AbortSignal): Promise<void> {
    const { "agents.maxSteps": steps, "agents.maxResultSchemaRetries": retries } = this.#team.host.settings;
    const { definition, result } = this.assignment;
    const keeper = new AnswerKeeper(result, Math.min(steps, definition.maxSteps ?? steps), retries);
    const controller = new AbortController();
    const signal = AbortSignal.any([runSignal, controller.signal]);
    const turn = this.#newTurn(model, keeper, isolation, signal);
    const prompt = this.#nextPrompt ?? "";
    this.#nextPrompt = undefined;
    this.#turn = controller;
    try {
      await this.#takeSlot(signal);
      if (this.#conversation.messages().length === 0) {
        await this.#brief(turn, isolation);
      }
      const { reason } = await runTurn(this.#agent(model, keeper), turn, () =>
        turn.conversation.append({ type: "user", text: prompt.toWellFormed() }),
      );
      if (reason !== "done") {
        const cause = reason === "max_steps" ? "it reached the step limit" : this.activity.lastError;
        throw new Failure(keeper.problem ?? cause ?? `it ended with ${reason}`);
      }
      this.result.validated = keeper.validated;
      this.result.remarks.push(...(keeper.caveat ? [keeper.caveat] : []));
    } catch (error) {
      if (!signal.aborted) {
        throw error;
      }
    } finally {
      // Whatever the turn left running, a job or another agent, ends with it.
      controller.abort();
    }
  }

  #newTurn(model: Model, keeper: AnswerKeeper, isolation: Isolation | undefined, signal: AbortSignal): Turn {
    return {
      conversation: this.#conversation,
      lane: this.id,
      cwd: isolation?.cwd ?? this.#folder,
      get contextWindow() {
        return model.contextWindow;
      },
      pager: this.#pager,
      subagent: {
        name: this.label,
        type: this.assignment.name,
        answerShape: this.assignment.result,
        permits: (tool) => !keeper.textOnly && this.permits(tool),
        generate: (generation) => {
          const request = { ...generation.request, background: !this.#foreground };
          return model.generate({ ...generation, request }, (wait) => this.#offClock(wait));
        },
      },
      signal,
      emit: (event) => this.activity.observe(event, this.#foreground),
    };
  }

  async #brief(turn: Turn, isolation: Isolation | undefined): Promise<void> {
    const declared = turn.conversation.prefix().tools.map(({ name }) => name);
    this.#briefing = briefing(this.assignment, {
      withheld: declared.filter((tool) => !this.permits(tool)),
      mayDelegate: this.permits("agent"),
      ownFolder: isolation?.cwd,
    });
    turn.conversation.append({ type: "note", text: this.#briefing });
    await attachFiles(this.#team.host.agent, this.assignment.files, turn);
  }

  /** The main agent, with this one's model and limits. */
  #agent(model: Model, keeper: AnswerKeeper): Agent {
    const { agent } = this.#team.host;
    const own: Feature = {
      stage: "subagent",
      aroundGenerate: (generation, next) =>
        next(stillBriefed(generation, this.#conversation, this.#briefing)),
      beforeStep: async (turn) => keeper.beforeStep(turn),
      afterStep: async (reply) => keeper.judge(reply),
    };
    return {
      features: [...agent.features, own],
      maxSteps: Math.min(agent.maxSteps, keeper.mostGenerations),
      // `send_input` can give a finished subagent more to do.
      request: (turn, step) => ({ ...keeper.adjust(agent.request(turn, step)), continued: true }),
      dispatch: (calls, turn) => agent.dispatch(calls, turn),
      generate: async (generation) => {
        this.activity.doing = "generating";
        if (this.#foreground) {
          generation.emit({ type: "progress", activity: `${this.label} is working` });
        }
        const reply = await model.generate(generation, (wait) => this.#offClock(wait));
        this.activity.count(reply.usage);
        this.result.text = reply.text.trim() || this.result.text;
        return reply;
      },
    };
  }

  async #takeSlot(signal: AbortSignal): Promise<void> {
    if (this.#leave === undefined) {
      this.#leave = await this.#team.slots.take(signal);
      this.clock.resume();
    }
  }

  #leaveSlot(): void {
    if (this.#leave !== undefined) {
      this.clock.pause();
      this.#leave();
      this.#leave = undefined;
    }
  }

  async #offClock<Value>(wait: Promise<Value>): Promise<Value> {
    this.clock.pause();
    return wait.finally(() => this.clock.resume());
  }
}
