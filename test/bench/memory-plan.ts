import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runCommand } from "../../native/toolchain/command.ts";
import { standIn } from "../models/standin.ts";
import { startJson, workspace } from "../support/plank.ts";
import { enginePids } from "../support/shared-engine.ts";
import { THREADS, peakMemory } from "./support/measure.ts";

const SIZES = (process.env.SIZES ?? "4B 9B").split(" ");

/** The plan against the engine's peak memory with a 64k window, for models of the suggested sizes. */
export default async function memoryPlan() {
  using scratch = workspace();
  const env = process.platform === "linux" ? { LD_PRELOAD: await buildToucher(scratch.root) } : {};
  const rows = [];
  for (const size of SIZES) {
    for (const mtp of [false, true]) {
      const { planned, peak } = await run(await standIn(size, { mtp }), env);
      const name = `${size}${mtp ? " with a prediction head" : ""}`;
      rows.push(
        { name: `${name}, plan`, value: planned / 1e9, unit: "GB" },
        { name: `${name}, peak`, value: peak / 1e9, unit: "GB" },
        { name: `${name}, difference`, value: Math.abs(planned / peak - 1) * 100, unit: "%", atMost: 10 },
      );
    }
  }
  return rows;
}

/** On Linux a window takes memory only as it fills, and filling one would take hours. */
async function buildToucher(folder) {
  const library = join(folder, "touch-buffers.so");
  const source = join(import.meta.dir, "support/touch-buffers.cpp");
  await runCommand([process.env.CXX ?? "c++", "-shared", "-fPIC", source, "-o", library, "-ldl"]);
  return library;
}

async function run(model, env) {
  using space = workspace();
  const args = ["-m", model, "--backend", "cpu", "-c", "64k", "-t", THREADS, "-n", "2"];
  await using plank = startJson(space, [...args, "--no-tools", "--system", "Hi"], { env });
  const { usage, events } = await plank.ask("Hi");
  if (!(usage[0]?.generated_tokens > 0)) {
    throw new Error(`${model} gave no reply: ${JSON.stringify(events)}`);
  }
  const claim = JSON.parse(readFileSync(join(space.home, "engines/slot-0.lock"), "utf8"));
  const [engine] = await enginePids(space);
  return { planned: claim.bytes, peak: peakMemory(engine) };
}
