import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../src/core/failure.ts";
import { keepAwake } from "../src/platform/awake.ts";
import { eventually, workspace } from "./support/plank.ts";

test("caffeinate is tied to this process, and ends with the work", async () => {
  using space = workspace({ caffeinate: '#!/bin/sh\necho "$$ $*" > "$0.log"\nexec sleep 600\n' });
  const program = join(space.cwd, "caffeinate");
  chmodSync(program, 0o755);
  const awake = keepAwake(program);
  await eventually(() => orUndefined(() => space.read("caffeinate.log"))?.endsWith("\n"));
  const [pid, ...args] = space.read("caffeinate.log").trim().split(" ");
  const isRunning = () => orUndefined(() => process.kill(Number(pid), 0)) === true;
  expect([args, isRunning()]).toEqual([["-i", "-w", String(process.pid)], true]);
  awake[Symbol.dispose]();
  await eventually(() => !isRunning());
  expect(() => keepAwake(join(space.cwd, "missing"))[Symbol.dispose]()).not.toThrow();
});
