import { THREADS } from "./measure.ts";

/** Tokens a second for one phase, after `depth` tokens. */
export async function runLlamaBench(program, model, { prefilled = 0, generated = 0, depth }) {
  const sizes = ["-p", prefilled, "-n", generated, "-d", depth].map(String);
  const command = [program, "-m", model, "-t", THREADS, "-ngl", "0", "-r", "1", "-o", "json", ...sizes];
  const [result] = await Bun.spawn(command, { stdout: "pipe", stderr: "ignore" }).stdout.json();
  return result.avg_ts;
}
