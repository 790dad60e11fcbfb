import { Failure, Refusal } from "../core/failure.ts";
import type { Person } from "../core/person.ts";
import { type Denial, SandboxRefusal } from "../core/sandbox.ts";
import type { BoundCall, Display, ToolContext, ToolOutput } from "../core/tool.ts";
import type { ResolvedCall } from "../core/turn.ts";
import { oneAtATime } from "../core/waiting.ts";
import { type Action, resolveEffect } from "../safety/action.ts";
import { type Question, WEB_CONSENT, decide } from "../safety/decide.ts";
import { inspect } from "../safety/inspect/inspect.ts";
import type { Safety } from "../safety/safety.ts";

/** The gate adds what the policy decides. */
type CallContext = Omit<ToolContext, "mayRead" | "reach">;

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

  constructor(safety: Safety, person: Person) {
    this.#safety = safety;
    this.#person = person;
  }

  /** Stages and runs the call if the policy allows it, and otherwise throws a `Refusal` that says why. */
  async pass(call: ResolvedCall, bound: BoundCall, context: CallContext): Promise<ToolOutput> {
    const resolve = () => bound.effects.flatMap((effect) => resolveEffect(effect, context.cwd));
    const actions = resolve();
    const policy = this.#safety.policy(context.cwd);
    const findings = await inspect(policy, actions, context.cwd, context.signal);
    const decision = decide(policy, call.tool.spec.name, actions, findings);
    if (decision.verdict === "deny") {
      throw refusal(decision.reason, decision.denial);
    }
    const { questions } = decision;
    const mayRead = (path: string) => this.#safety.mayRead(path, call.tool.spec.name, questions);
    const reach = this.#reacher(call, questions, context);
    const staged = await bound.stage({ ...context, mayRead, reach }).catch(async (error: unknown) => {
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
    return staged.run();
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
    const asker = turn.subagent ? `Subagent ${turn.subagent.name}: ` : "";
    const request = {
      callId: call.id,
      tool: call.tool.spec.name,
      args: call.args,
      question: asker + question,
      preview,
      ...(questions.some(({ key }) => key === WEB_CONSENT) && { alwaysIsSaved: true }),
    };
    const answer = await this.#inTurn(async () => (signal.aborted ? "no" : person.approve(request, signal)));
    if (answer === "no" || signal.aborted) {
      throw new Refusal(
        "the user declined this call. Do not try it another way; ask what they want instead.",
      );
    }
    for (const approved of questions.filter(({ askedOnce }) => askedOnce || answer === "always")) {
      await this.#safety.remember(approved, answer);
    }
  }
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
