import { readdirSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { basename } from "node:path";

/** These run only when named: one writes 15 GB of models, and the other waits five minutes on purpose. */
const ON_REQUEST = ["memory-plan", "silent-server"];

/** Each file here measures one thing, and exports a function that returns `{ name, value, unit, atMost?, atLeast? }` rows. */
const all = readdirSync(import.meta.dir)
  .filter((file) => file.endsWith(".ts") && file !== "run.ts")
  .map((file) => basename(file, ".ts"))
  .sort();
const named = process.argv.slice(2);
const unknown = named.filter((name) => !all.includes(name));
if (unknown.length > 0) {
  console.error(`No benchmark named ${unknown.join(", ")}. There are: ${all.join(", ")}.`);
  process.exit(2);
}

console.log(`${cpus()[0].model}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`);
for (const name of named.length > 0 ? named : all.filter((each) => !ON_REQUEST.includes(each))) {
  console.log(`\n${name}`);
  const { default: measure } = await import(`./${name}.ts`);
  for (const row of await measure()) {
    console.log(format(row));
  }
}

function format({ name, value, unit, atMost, atLeast }) {
  const figure = `  ${name.padEnd(68)}${Number(value.toPrecision(3)).toString().padStart(8)} ${unit.padEnd(9)}`;
  if (atMost === undefined && atLeast === undefined) {
    return figure.trimEnd();
  }
  const met = value <= (atMost ?? Infinity) && value >= (atLeast ?? -Infinity);
  if (!met) {
    process.exitCode = 1;
  }
  return `${figure}${atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`}: ${met ? "met" : "MISSED"}`;
}
