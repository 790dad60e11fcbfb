import type { Conversation } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import type { Person } from "../../core/person.ts";
import { plural } from "../../core/text.ts";
import { type Step, type Transition, historyOf, netChanges, record, sameVersion } from "./history.ts";
import type { Workspace } from "./journal.ts";
import { describeRestoration, listNames, tellModel, undoLastTurn } from "./undo.ts";

/**
 * After a rollback the files are still as the abandoned line of talk left them. That difference is
 * recorded as one turn of this one, so the offer is an `/undo`, and stays open if it is declined.
 */
export async function offerRestoration(
  workspace: Workspace,
  abandoned: Pick<Conversation, "state">,
  { person, emit }: { person: Person; emit: Emit },
): Promise<void> {
  const conversation = workspace.conversation();
  const route = routeBetween(historyOf(conversation), historyOf(abandoned));
  const differing = netChanges(route).filter(({ before, after }) => !sameVersion(before, after));
  if (differing.length === 0) {
    return;
  }
  const paths = new Set(differing.map(({ path }) => path));
  record(
    conversation,
    crypto.randomUUID(),
    route.filter(({ path }) => paths.has(path)),
  );
  const files = `${plural(paths.size, "file")} changed since that point (${listNames(differing, workspace.cwd)})`;
  const restoration = (await person.confirm(`${files}. Restore?`))
    ? undoLastTurn(workspace, true)
    : undefined;
  if (restoration === undefined) {
    emit({ type: "notice", text: `${files}. Use /undo to restore, or /diff to look first.` });
    tellModel(workspace, "These files have changed since the last message", differing);
  } else {
    emit({ type: "output", text: `${describeRestoration(restoration, workspace.cwd)}\n` });
  }
}

/** Back along the steps that only `from` has, then on along those that only `to` has. */
function routeBetween(from: Step[], to: Step[]): Transition[] {
  const shared = from.filter(({ id }, index) => to[index]?.id === id).length;
  const back = from.slice(shared).map(({ path, before, after }) => ({ path, before: after, after: before }));
  return [...back.reverse(), ...to.slice(shared)];
}
