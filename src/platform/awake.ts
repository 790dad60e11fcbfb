import { orUndefined } from "../core/failure.ts";

const CAFFEINATE = process.platform === "darwin" ? "/usr/bin/caffeinate" : undefined;

/**
 * Keeps a Mac from idle sleep until disposed of. The display still sleeps, and so does a closed laptop.
 * `-w` ends the hold with this process, however that ends. Without the program, the work goes on all the same.
 */
export function keepAwake(caffeinate = CAFFEINATE): Disposable {
  const start = (program: string) =>
    Bun.spawn([program, "-i", "-w", String(process.pid)], { stdio: ["ignore", "ignore", "ignore"] });
  const child = caffeinate === undefined ? undefined : orUndefined(() => start(caffeinate));
  child?.unref();
  return { [Symbol.dispose]: () => child?.kill() };
}
