import { MAIN_LANE } from "../core/engine.ts";
import type { Pager } from "../core/pager.ts";
import type { Turn } from "../core/turn.ts";
import type { Host } from "./host.ts";

/** A turn of the agent that the user talks to. */
export function mainTurn(host: Host, pager: Pager, signal: AbortSignal): Turn {
  return {
    conversation: host.conversation(),
    lane: MAIN_LANE,
    get cwd() {
      return host.folder();
    },
    get contextWindow() {
      return host.engines.info?.contextWindow ?? Infinity;
    },
    pager,
    signal,
    emit: host.emit,
  };
}
