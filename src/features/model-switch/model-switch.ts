import type { Conversation } from "../../core/conversation.ts";
import type { EngineInfo } from "../../core/engine.ts";
import type { Feature } from "../../core/feature.ts";
import { plural } from "../../core/text.ts";
import { type Address, type Target, parseTarget } from "./target.ts";

export interface Switchboard {
  present(): Address;
  open(signal: AbortSignal): Promise<EngineInfo>;
  /** Changes nothing if it rejects. */
  switchTo(target: Target, signal: AbortSignal): Promise<EngineInfo>;
  conversation(): Conversation;
}

export function modelSwitchFeature(board: Switchboard): Feature {
  let addressedTo = board.present().provider;
  const describe = ({ model, contextWindow }: EngineInfo) =>
    `${model} (${board.present().provider ?? "local"}), with a window of ${plural(contextWindow, "token")}`;
  return {
    commands: [
      {
        name: "model",
        usage: "[NAME|PATH|hf:REPO|PROVIDER:NAME [URL]]",
        summary: "Show the model, or switch to another",
        async run(argument, signal) {
          if (argument.trim() === "") {
            return `Using ${describe(await board.open(signal))}.`;
          }
          const target = parseTarget(argument, board.present(), addressedTo);
          const info = await board.switchTo(target, signal);
          addressedTo = target.provider ?? addressedTo;
          const conversation = board.conversation();
          conversation.rebuild("model", [...conversation.messages()]);
          return `Switched to ${describe(info)}.`;
        },
      },
    ],
  };
}
