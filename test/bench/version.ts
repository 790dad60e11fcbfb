import { join } from "node:path";
import { executable, workspace } from "../support/plank.ts";
import { alternate, median } from "./support/measure.ts";

/** `--version` beside a Bun executable that does nothing. */
export default async function version() {
  using space = workspace({ "empty.ts": "" });
  const empty = join(space.root, "empty");
  await Bun.build({ entrypoints: [join(space.cwd, "empty.ts")], compile: { outfile: empty } });
  const time = (program) => () => {
    const started = performance.now();
    Bun.spawnSync([program, "--version"]);
    return performance.now() - started;
  };
  const [ours, theirs] = (await alternate(60, [time(executable), time(empty)])).map(median);
  return [
    { name: "plank --version", value: ours, unit: "ms" },
    { name: "an empty Bun executable", value: theirs, unit: "ms" },
    { name: "ratio", value: ours / theirs, unit: "x", atMost: 2 },
  ];
}
