import { Declined, Failure, Refusal } from "../core/failure.ts";
import type { Person } from "../core/person.ts";
import { type Denial, SandboxRefusal } from "../core/sandbox.ts";
import { type BoundCall, type Display, type ToolContext, type ToolOutput, failedCall } from "../core/tool.ts";
import type { ResolvedCall, Turn } from "../core/turn.ts";
import { oneAtATime } from "../core/waiting.ts";
import { isWithin, isWithinAnyCase } from "../core/within.ts";
import { type Action, resolveEffect } from "../safety/action.ts";
import { type Question, WEB_CONSENT, decide } from "../safety/decide.ts";
import type { Safety } from "../safety/safety.ts";
import { mentionsDenial } from "../safety/sandbox/denial.ts";

/** The gate adds what the policy decides. */
type CallContext = Omit<ToolContext, "mayRead" | "reach" | "onlyLooks">;

/** The one place where a call is allowed, asked about or refused. Nothing runs a tool around it. */
export class Gate {
  readonly #safety: Safety;
  readonly #person: Person;
  /** Reads run side by side, but a person answers one question at a time. */
  readonly #inTurn = oneAtATime();
  /** The request for web consent that is open in a turn, by the turn's signal. */
  readonly #openConsents = new WeakMap<AbortSignal, Promise<void>>();
  /** What was approved for a call, by its arguments. The GPU yield brings the same call a second time. */
  readonly #approvedCommands = new WeakMap<ResolvedCall["args"], Question[]>();
  /** Each path is offered once in a run, whatever the answer. */
  readonly #offered = new Set<string>();

  constructor(safety: Safety, person: Person) {
    this.#safety = safety;
    this.#person = person;
  }

  /** Stages and runs the call if the policy allows it. Otherwise it fails, or throws a `Refusal`, and says why. */
  async pass(call: ResolvedCall, bound: BoundCall, context: CallContext): Promise<ToolOutput> {
    const readsLine = this.#person.sparedRoutine === true && call.tool.spec.name === "bash";
    const output = await this.#run(call, bound, context, readsLine).catch((error: unknown) => {
      if (error instanceof SandboxRefusal) {
        return failedCall(error);
      }
      throw error;
    });
    const opened = await this.#offerPath(call, bound, output, context);
    if (opened === undefined) {
      return output;
    }
    const again = await this.pass(call, bound, context);
    const note = `The sandbox refused a first try. The user then allowed ${opened}, and this is the second.`;
    return { ...again, text: `${again.text}\n${note}` };
  }

  /** With `readsLine`, a shell line that only looks, or that approved prefixes cover, needs no approval. */
  async #run(
    call: ResolvedCall,
    bound: BoundCall,
    context: CallContext,
    readsLine: boolean,
  ): Promise<ToolOutput> {
    const { inspect, inspectLine } = await import("../safety/inspect/inspect.ts");
    const resolve = () => bound.effects.flatMap((effect) => resolveEffect(effect, context.cwd));
    const actions = resolve();
    const policy = this.#safety.policy(context.cwd);
    const findings = await inspect(policy, actions, context.cwd, context.signal);
    const parts = readsLine ? inspectLine(policy, actions, context.cwd) : undefined;
    const decision = decide(policy, call.tool.spec.name, actions, { ...findings, parts });
    if (decision.verdict === "deny") {
      throw refusal(decision.reason, decision.denial);
    }
    const { questions } = decision;
    const mayRead = (path: string) => this.#safety.mayRead(path, call.tool.spec.name, questions);
    const reach = this.#reacher(call, questions, context);
    const onlyLooks = decision.verdict === "look";
    const staged = await bound
      .stage({ ...context, mayRead, reach, onlyLooks })
      .catch(async (error: unknown) => {
        // An edit that misses quotes the nearest lines.
        const guarding = questions.filter((question) => question.guardsContent);
        await this.#approve(call, guarding, undefined, context);
        throw error;
      });
    const preview = staged.preview ?? commandPreview(actions);
    const approved = this.#approvedCommands.get(call.args) ?? [];
    const open = questions.filter(({ key }) => !approved.some((question) => question.key === key));
    await this.#approve(call, open, preview, context);
    if (preview?.kind === "command") {
      this.#approvedCommands.set(call.args, questions);
    }
    if (decision.verdict === "preview") {
      return { text: describePreview(preview), display: preview, previewed: true };
    }
    if (!Bun.deepEquals(actions, resolve())) {
      throw new Failure("a path changed while this call waited, so it was not run. Look again, then retry.");
    }
    const output = await staged.run();
    // Even a look may need to write, as `git diff` does with Git LFS.
    const fellShort = onlyLooks && output.ok === false && mentionsDenial(output.text);
    if (fellShort) {
      return this.#run(call, bound, context, false);
    }
    return onlyLooks ? { ...output, denial: undefined } : output;
  }

  /** Offers to open what the sandbox refused this call. Returns that path if the user did. */
  async #offerPath(
    call: ResolvedCall,
    { effects }: BoundCall,
    { denial, running }: ToolOutput,
    { cwd, signal, turn }: CallContext,
  ): Promise<string | undefined> {
    const person = this.#person;
    const offer = denial && !running && this.#worthOffering(denial, cwd);
    // A job's status or end may report a refusal too, but repeating that call would not run the job.
    const isRepeatable = effects.length > 0 && call.tool.spec.name !== "bash_stop";
    if (!offer || !isRepeatable || !person.present || person.allowPath === undefined || signal.aborted) {
      return undefined;
    }
    this.#offered.add(offer);
    const preview = commandPreview(effects.flatMap((effect) => resolveEffect(effect, cwd)));
    const question =
      `${askerOf(turn)}The sandbox refused a write to ${denial.path}. Let the model write to ${offer} until plank exits, ` +
      `and ${preview ? "run the whole command" : "try"} again?`;
    const request = { callId: call.id, tool: call.tool.spec.name, args: call.args, question, preview };
    if (!(await this.#inTurn(async () => person.allowPath?.(request, signal))) || signal.aborted) {
      return undefined;
    }
    this.#safety.sandbox.allow(offer);
    return offer;
  }

  /** plank's home would open the sandbox itself, and a worktree is there to keep the model out of the main checkout. */
  #worthOffering({ offer, halfDone }: Denial, cwd: string): string | undefined {
    if (offer === undefined || halfDone || this.#offered.has(offer)) {
      return undefined;
    }
    const { mode, boundary } = this.#safety.policy(cwd);
    const path = offer.replace(/(?<=.)\/$/, "");
    const closed = [boundary.plankHome, boundary.mainCheckout ?? []].flat();
    const touchesClosed = closed.some((folder) => isWithinAnyCase(folder, path) || isWithin(path, folder));
    return mode === "preview" || touchesClosed ? undefined : offer;
  }

  /** Judges each further host as if the call had named it, and asks no question twice. */
  #reacher(call: ResolvedCall, asked: Question[], context: CallContext) {
    const answered = new Set(asked.map(({ key }) => key));
    return async (host: string) => {
      const decision = decide(this.#safety.policy(), call.tool.spec.name, [{ kind: "network", host }]);
      if (decision.verdict === "deny") {
        throw new Refusal(decision.reason);
      }
      const open = decision.questions.filter(({ key }) => !answered.has(key));
      await this.#approve(call, open, undefined, context);
      open.forEach(({ key }) => answered.add(key));
    };
  }

  /** Calls that run side by side share one answer about the web, be it yes or no. */
  async #approve(
    call: ResolvedCall,
    questions: Question[],
    preview: Display | undefined,
    context: CallContext,
  ) {
    const others = questions.filter(({ key }) => key !== WEB_CONSENT);
    if (others.length === questions.length) {
      return this.#ask(call, questions, preview, context);
    }
    const open = this.#openConsents.get(context.signal);
    if (open !== undefined) {
      await open;
      return this.#ask(call, others, preview, context);
    }
    const asked = this.#ask(call, questions, preview, context);
    this.#openConsents.set(context.signal, asked);
    return asked.finally(() => this.#openConsents.delete(context.signal));
  }

  async #ask(
    call: ResolvedCall,
    questions: Question[],
    preview: Display | undefined,
    { signal, turn }: CallContext,
  ) {
    const person = this.#person;
    const [first] = questions;
    if (first === undefined) {
      return;
    }
    if (!person.present) {
      throw refusal(first.unanswered, first.denial);
    }
    const causes = questions.flatMap(({ cause }) => cause ?? []);
    const unusual = causes.length > 0 ? [`Allow this, although ${[...new Set(causes)].join(", and ")}?`] : [];
    const worded = questions.flatMap(({ wording }) => wording ?? []);
    const question = [...unusual, ...worded].join(" ") || plainQuestion(preview);
    const request = {
      callId: call.id,
      tool: call.tool.spec.name,
      args: call.args,
      question: askerOf(turn) + question,
      preview,
      covers: [...new Set(questions.map(({ covers }) => covers))].join(" and "),
      // A prefix answers no other question, so beside one it would seem to cover more than it does.
      prefixes: questions.length === 1 ? first.prefixes : undefined,
      ...(questions.some(({ key }) => key === WEB_CONSENT) && { alwaysIsSaved: true }),
      ...(questions.some(({ isFinal }) => isFinal) && { startAtNo: true }),
    };
    const answer = await this.#inTurn(async () => (signal.aborted ? "no" : person.approve(request, signal)));
    if (typeof answer === "object") {
      throw new Declined(`the user declined this call, and said: ${answer.instead}`);
    }
    if (answer === "no" || signal.aborted) {
      throw new Declined(
        "the user declined this call. Do not try it another way; ask what they want instead.",
      );
    }
    for (const approved of questions.filter(({ askedOnce }) => askedOnce || answer !== "once")) {
      await this.#safety.remember(approved, answer);
    }
  }
}

function askerOf({ subagent }: Turn): string {
  return subagent ? `Subagent ${subagent.name}: ` : "";
}

function refusal(reason: string, denial: Denial | undefined): Refusal {
  return denial ? new SandboxRefusal(denial) : new Refusal(reason);
}

function plainQuestion(preview: Display | undefined): string {
  if (preview === undefined) {
    return "Run this tool?";
  }
  return preview.kind === "diff" ? "Make this change?" : "Run this command?";
}

function commandPreview(actions: Action[]): Display | undefined {
  const commands = actions.flatMap((action) => (action.kind === "execute" ? [action.command] : []));
  return commands.length > 0 ? { kind: "command", command: commands.join("\n") } : undefined;
}

function describePreview(preview: Display | undefined): string {
  const opening = "Preview mode: nothing was changed or run.";
  if (preview === undefined) {
    return opening;
  }
  if (preview.kind === "command") {
    return `${opening} The user was shown the command:\n${preview.command}`;
  }
  const diffs = preview.files.map(({ change, path, hunks }) => `${change} ${path}\n${hunks}`);
  return `${opening} The user was shown the change:\n${diffs.join("\n")}`;
}
