import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { evict, markUsed } from "../../platform/disk-cache.ts";
import { type Entry, hashOf } from "../../platform/files/entry.ts";
import { writeAtomically } from "../../platform/paths.ts";

const LATEST_KEY = "changes.latest";

const version = z.object({
  kind: z.enum(["file", "link"]),
  hash: z.string().regex(/^[0-9a-f]{64}$/),
  mode: z.int().optional(),
});

/** An entry as the session log stores it. */
type Version = z.infer<typeof version>;

const storedStep = z.object({
  previous: z.string().nullable(),
  turn: z.string(),
  path: z.string(),
  before: version.optional(),
  after: version.optional(),
  ownFolder: z.string().optional(),
});

/** A file's passage from one content to another. Undefined stands for no file. */
export type Transition = Omit<Step, "id" | "previous" | "turn">;

/** Each step is a state entry of its own that names the one before, so the log grows by one step a change. */
export type Step = z.infer<typeof storedStep> & { id: string };

/** Oldest first. */
export function historyOf(conversation: Pick<Conversation, "state">): Step[] {
  const steps = new Map<string, Step>();
  let id = conversation.state(LATEST_KEY);
  while (typeof id === "string" && !steps.has(id)) {
    const step = storedStep.safeParse(conversation.state(`changes.step.${id}`)).data;
    if (step !== undefined) {
      steps.set(id, { ...step, id });
    }
    id = step?.previous;
  }
  return [...steps.values()].reverse();
}

export function record(conversation: Conversation, turn: string, transitions: Transition[]): void {
  let previous = conversation.state(LATEST_KEY) ?? null;
  for (const { path, before, after, ownFolder } of transitions) {
    const id = crypto.randomUUID();
    conversation.setState(`changes.step.${id}`, { previous, turn, path, before, after, ownFolder });
    previous = id;
  }
  conversation.setState(LATEST_KEY, previous);
}

/** Drops `step` and all that follow it. */
export function forgetFrom(conversation: Conversation, step: Step): void {
  conversation.setState(LATEST_KEY, step.previous);
}

export function sameVersion(left: Version | undefined, right: Version | undefined): boolean {
  return left?.kind === right?.kind && left?.hash === right?.hash;
}

export interface NetChange extends Transition {
  /** Something other than the file tools changed the file between two of the steps. */
  interleaved: boolean;
}

/** For each file, from before its first transition to after its last. */
export function netChanges(transitions: Transition[]): NetChange[] {
  const net = new Map<string, NetChange>();
  for (const transition of transitions) {
    const earlier = net.get(transition.path);
    const interleaved = earlier
      ? earlier.interleaved || !sameVersion(earlier.after, transition.before)
      : false;
    net.set(transition.path, { ...(earlier ?? transition), after: transition.after, interleaved });
  }
  return [...net.values()];
}

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const OUR_NAMES = /^(?:[0-9a-f]{64}(?:\.\d+\.partial)?|temporary-[0-9a-f-]{36})$/;
const WHOLE_COPY = /^[0-9a-f]{64}$/;
/** Leaves some room, so that a full folder is not read through at every turn. */
const SHARE_AFTER_PRUNING = 0.8;

/** Contents of files by hash. Nothing is replaced, so sessions and their forks share them safely. */
export class Copies {
  readonly #root: string;
  readonly #folder: string;
  readonly #mostBytes: number;
  /** As last counted, with what this plank has added since. */
  #bytes: number | undefined;

  /** `temporary` copies last only until `close`. */
  constructor(home: string, temporary: boolean, mostBytes: number) {
    this.#mostBytes = mostBytes;
    this.#root = join(home, "undo");
    this.#folder = temporary ? join(this.#root, `temporary-${crypto.randomUUID()}`) : this.#root;
  }

  keep({ kind, bytes, mode }: Entry): Version {
    const version = { kind, hash: hashOf(bytes), mode };
    const path = this.pathOf(version);
    try {
      if (statSync(path, { throwIfNoEntry: false })?.size === bytes.length) {
        markUsed(path);
      } else {
        writeAtomically(path, bytes);
        this.#bytes = (this.#bytes ?? 0) + bytes.length;
      }
    } catch (error) {
      throw new Failure(`cannot keep an undo copy, so nothing was changed: ${describeError(error)}`);
    }
    return version;
  }

  /** `shown` names the file in the error for a copy that is gone or damaged. */
  fetch(version: Version, shown: string): Entry {
    const path = this.pathOf(version);
    const bytes = existsSync(path) ? readFileSync(path) : undefined;
    if (bytes === undefined || hashOf(bytes) !== version.hash) {
      throw new Failure(`The saved copy of ${shown} is missing or damaged.`);
    }
    return { kind: version.kind, bytes, mode: version.mode };
  }

  pathOf({ hash }: Version): string {
    return join(this.#folder, hash);
  }

  close(): void {
    if (this.#folder !== this.#root) {
      rmSync(this.#folder, { recursive: true, force: true });
    }
  }

  /** Called between turns only, so that the latest turn can be undone however much it changed. */
  makeRoom(): void {
    if (this.#bytes !== undefined && this.#bytes <= this.#mostBytes) {
      return;
    }
    try {
      for (const folder of new Set([this.#root, this.#folder])) {
        this.#bytes = evict(folder, {
          ours: OUR_NAMES,
          isStale: ({ unusedMs }) => unusedMs > KEPT_MS,
          // A folder or a partial file may belong to another plank, so only age removes it.
          isInUse: ({ name }) => !WHOLE_COPY.test(name),
          mostBytes: this.#mostBytes,
          shareKept: SHARE_AFTER_PRUNING,
        });
      }
    } catch {
      // If the folder cannot be written either, `keep` says so.
    }
  }
}
