// While a plank lends the GPU to a command it keeps a file locked, so that no other plank loads the model again meanwhile.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../../core/failure.ts";
import { type Lock, lockHolder, tryLock, withFoldersLocked } from "../../../platform/lock.ts";
import { listFolder } from "../../../platform/paths.ts";
import { enginesFolder } from "./address.ts";

/** The loan lasts until it is released or this process ends. Undefined if it cannot be recorded. */
export function lendGpu(home: string): Lock | undefined {
  const folder = enginesFolder(home);
  const path = join(folder, `${Bun.randomUUIDv7()}.loan`);
  return orUndefined(() => withFoldersLocked([folder], () => tryLock(path)));
}

/** The id of a plank whose command has the GPU. Loans that are over are cleared away. */
export function findBorrower(home: string): number | undefined {
  const folder = enginesFolder(home);
  const loans = () =>
    listFolder(folder).flatMap((name) => (name.endsWith(".loan") ? join(folder, name) : []));
  if (loans().length === 0) {
    return undefined;
  }
  // Testing a lock takes it for a moment, which to another tester would look like a loan.
  const held = orUndefined(() => withFoldersLocked([folder], () => loans().find(isHeld)));
  return held === undefined ? undefined : lockHolder(held);
}

function isHeld(path: string): boolean {
  using lock = tryLock(path);
  if (lock !== undefined) {
    rmSync(path);
  }
  return lock === undefined;
}
