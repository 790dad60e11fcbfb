// What the files were before a change that is under way, so that the next plank can finish the record after a crash.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { describeError, orUndefined } from "../../core/failure.ts";
import { evict, markUsed, namesIn } from "../../platform/disk-cache.ts";
import { type Copies, KEPT_MS } from "./copies.ts";
import { storedHead, storedVersion } from "./history.ts";
import { loadTree } from "./snapshot.ts";

/** The session, the process and a count. */
const NAME = /^([^.]+)\.(\d+)\.\d+$/;
const HEARTBEAT_MS = 1000;

const storedIntent = z.object({
  turn: z.object({ id: z.string(), head: storedHead.optional() }),
  /** The latest step when it was written. Those that follow are on record already. */
  previous: z.string().nullable(),
  /** Set if anything under this folder may change. Otherwise only the names in `versions` may. */
  root: z.string().optional(),
  unsure: z.boolean().optional(),
  listing: z.string().optional(),
  versions: z.array(z.tuple([z.string(), storedVersion.nullable()])),
});

type Intent = z.infer<typeof storedIntent>;

export interface Abandoned extends Intent {
  /** When its plank was last known to run. */
  lastAlive: number;
  remove(): void;
}

let count = 0;
const ours = new Set<string>();

const folderOf = (copies: Copies) => join(copies.folder, "open");

/** Stores an intent, and returns how to remove it. Its time is renewed meanwhile, to tell when a crash came. */
export function declare(copies: Copies, session: string, intent: Intent): () => void {
  const path = join(folderOf(copies), `${session}.${process.pid}.${++count}`);
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.partial`, JSON.stringify(intent), { mode: 0o600 });
    renameSync(`${path}.partial`, path);
  } catch (error) {
    copies.problem = describeError(error);
    orUndefined(() => rmSync(`${path}.partial`));
  }
  ours.add(path);
  const heartbeat = setInterval(() => orUndefined(() => markUsed(path)), HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    ours.delete(path);
    orUndefined(() => rmSync(path));
  };
}

function read(path: string): Intent | undefined {
  return orUndefined(() => storedIntent.parse(JSON.parse(readFileSync(path, "utf8"))));
}

/** Those that a crash left. One plank has a session at a time, so whatever is not this one's is abandoned. */
export function abandonedIn(copies: Copies, session: string): Abandoned[] {
  const names = namesIn(folderOf(copies), NAME).filter((name) => NAME.exec(name)?.[1] === session);
  const paths = names.map((name) => join(folderOf(copies), name)).filter((path) => !ours.has(path));
  return paths.flatMap((path) => {
    const intent = read(path);
    const remove = () => orUndefined(() => rmSync(path));
    return intent === undefined ? [] : [{ ...intent, lastAlive: statSync(path).mtimeMs, remove }];
  });
}

/** The copies that any plank's intents name. It also removes intents that are too old to be of use. */
export function intendedCopies(copies: Copies): string[] {
  const folder = folderOf(copies);
  evict(folder, { ours: /./, isStale: ({ unusedMs }) => unusedMs > KEPT_MS });
  return namesIn(folder, NAME).flatMap((name) => {
    const intent = read(join(folder, name));
    const held = [...((intent && loadTree(intent, copies))?.values() ?? [])];
    return [intent?.listing ?? "", ...held.map(({ version }) => version.hash)];
  });
}
