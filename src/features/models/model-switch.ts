import type { Feature } from "../../agent/feature.ts";
import type { Configured } from "../../config/configured.ts";
import type { Conversation } from "../../core/conversation.ts";
import { type EngineInfo, MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { type Address, type Target, parseTarget } from "./target.ts";

/** The key under which a session notes its model, as a `Target`. */
export const MODEL_STATE = "model";

export interface Switchboard {
  present(): Address;
  inUse(): Target;
  /** The local models that could be used. */
  list(signal: AbortSignal): Promise<string>;
  /** Told of an address that the user has typed. */
  named(baseUrl: string): void;
  open(signal: AbortSignal): Promise<EngineInfo>;
  /** Changes nothing if it rejects. */
  switchTo(target: Target, signal: AbortSignal): Promise<EngineInfo>;
  conversation(): Conversation;
}

export function modelSwitchFeature(board: Switchboard, host: Pick<Configured, "addressedTo">): Feature {
  host.addressedTo ??= board.present().provider;
  const describe = ({ model, contextWindow }: EngineInfo) =>
    `${model} (${board.present().provider ?? "local"}), with a window of ${plural(contextWindow, "token")}`;
  const show = async (signal: AbortSignal) => {
    const info = await board.open(signal).catch(async (error: unknown) => {
      const canAdvise = error instanceof Failure && !signal.aborted;
      throw canAdvise
        ? new Failure(`${error.message}\n\n${await board.list(signal)}`, error.exitStatus)
        : error;
    });
    return `Using ${describe(info)}.\n\n${await board.list(signal)}`;
  };
  let noted = "";
  const note = (conversation: Conversation) => {
    const entry = JSON.stringify([conversation.id, board.inUse()]);
    if (entry !== noted) {
      noted = entry;
      conversation.setState(MODEL_STATE, board.inUse());
    }
  };
  return {
    beforeTurn: async ({ lane, conversation }) => (lane === MAIN_LANE ? note(conversation) : undefined),
    commands: [
      {
        name: "model",
        usage: "[NAME|PATH|hf:REPO|PROVIDER:NAME [URL]]",
        summary: "List the models, or switch to another",
        async run(argument, signal) {
          if (argument.trim() === "") {
            return show(signal);
          }
          const target = parseTarget(argument, board.present(), host.addressedTo);
          if (target.baseUrl !== undefined && argument.trim().endsWith(target.baseUrl)) {
            board.named(target.baseUrl);
          }
          const info = await board.switchTo(target, signal);
          host.addressedTo = target.provider ?? host.addressedTo;
          const conversation = board.conversation();
          conversation.rebuild("model", [...conversation.messages()]);
          note(conversation);
          return `Switched to ${describe(info)}.`;
        },
      },
    ],
  };
}
