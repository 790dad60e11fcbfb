// Finishes the record of a change that a crash cut short.
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Conversation } from "../../core/conversation.ts";
import { orUndefined } from "../../core/failure.ts";
import { namesIn } from "../../platform/disk-cache.ts";
import type { Copies } from "./copies.ts";
import { type Transition, historyOf, latestStep, record, sameVersion } from "./history.ts";
import { type Abandoned, abandonedIn } from "./intent.ts";
import { type Snapshot, loadTree } from "./snapshot.ts";
import { statsAt, versionAt } from "./version.ts";
import type { Tree } from "./walk.ts";

const SCRATCH_FILE = /^\.plank-[0-9a-f-]{36}$/;
/** From the last heartbeat until a killed plank's commands have surely stopped. */
const DYING_MS = 10_000;

/** Records what changed under each abandoned intent, as part of its turn. */
export async function recover(
  conversation: Conversation,
  copies: Copies,
  snapshotOf: (root: string) => Snapshot,
): Promise<void> {
  // The file tools' first, since a snapshot would take their scratch files for changes.
  const intents = abandonedIn(copies, conversation.id).sort(
    (left, right) => (left.root ? 1 : 0) - (right.root ? 1 : 0),
  );
  for (const intent of intents) {
    const expected = expectedTree(intent, conversation, copies);
    const found = expected ? await changesSince(intent, expected, copies, snapshotOf) : [];
    record(
      conversation,
      intent.turn,
      found.map((transition) => ({ ...transition, unsure: isUnsure(transition, intent) || undefined })),
    );
  }
  for (const intent of intents) {
    // A step that changes nothing stands for a turn that had not got so far.
    if (
      intent.root === undefined &&
      intent.versions.length === 0 &&
      latestStep(conversation) === intent.previous
    ) {
      record(conversation, intent.turn, [{ path: "/" }]);
    }
    intent.remove();
  }
}

function expectedTree(intent: Abandoned, conversation: Conversation, copies: Copies): Tree | undefined {
  const since = historyOf(
    conversation,
    latestStep(conversation),
    ({ id, turn }) => id !== intent.previous && turn === intent.turn.id,
  );
  const recorded = since.map(({ path, after }): Abandoned["versions"][number] => [path, after ?? null]);
  return loadTree({ listing: intent.listing, versions: [...intent.versions, ...recorded] }, copies);
}

async function changesSince(
  { root, versions }: Abandoned,
  expected: Tree,
  copies: Copies,
  snapshotOf: (root: string) => Snapshot,
): Promise<Transition[]> {
  if (root !== undefined) {
    return snapshotOf(root).take(expected);
  }
  for (const folder of new Set(versions.map(([path]) => dirname(path)))) {
    namesIn(folder, SCRATCH_FILE).forEach((name) => orUndefined(() => rmSync(join(folder, name))));
  }
  return versions
    .map(([path]) => ({ path, before: expected.get(path)?.version, after: versionAt(path, copies) }))
    .filter(({ before, after }) => !sameVersion(before, after));
}

/** The user may have worked on since the crash. Bringing back a deleted file loses nothing either way. */
function isUnsure({ path }: Transition, { unsure, lastAlive }: Abandoned): boolean {
  const stats = statsAt(path);
  return unsure === true || (stats?.isDirectory() === false && stats.ctimeMs > lastAlive + DYING_MS);
}
