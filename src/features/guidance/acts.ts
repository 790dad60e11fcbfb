import type { ResolvedCall } from "../../core/turn.ts";

const CHANGES = /\b(?:mv|rm|cp|sed|perl|touch|mkdir|chmod|ln|tee|patch|add|install|commit|delete)\b|>/;
const LOOKS =
  /^\s*(?:$|(?:ls|cat|head|tail|grep|rg|find|pwd|cd|wc|echo|tree|stat|diff|git (?:status|log|diff|show|grep))(?:\s|$))/;

/**
 * Whether a call may have been the user's order, carried out or found impossible. To force a further call then would
 * be to force a change that nobody asked for, so a command that is not known to be a mere look counts.
 */
export function settlesOrder({ tool, args }: ResolvedCall, succeeded: boolean): boolean {
  if (tool.spec.name === "delete") {
    return true;
  }
  const bound = tool.bind(args);
  const effects = "effects" in bound ? bound.effects : [];
  return effects.some((effect) =>
    effect.kind === "execute"
      ? CHANGES.test(effect.command) || (succeeded && !onlyLooks(effect.command))
      : succeeded && effect.kind !== "read",
  );
}

function onlyLooks(command: string): boolean {
  return command.split(/[;&|\n]/).every((part) => LOOKS.test(part));
}
