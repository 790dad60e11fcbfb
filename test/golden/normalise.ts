import { join } from "node:path";
import { version } from "../../package.json";

/** Facts of the clock, of chance and of the machine, in the order in which they must be replaced. */
const VARYING = [
  [/127\.0\.0\.1:\d+/g, "127.0.0.1:<port>"],
  [/\/jobs\/\d+-\w+/g, "/jobs/<run>"],
  [/plan-\d{8}-\d{6}-[0-9a-f]{4}/g, "plan-<time>"],
  [/\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?Z?)?/g, "<time>"],
  [/\d{4}-\d\d-\d\d/g, "<date>"],
  [/\/(visited|memory-queue|project-index)\/[\w-]+/g, "/$1/<project>"],
  [/\/\d{13}-[0-9a-f]{8}\.json/g, "/<span>.json"],
  [/\b(in|after) \d+(\.\d+)?(s| ms)\b/g, "$1 <duration>"],
  [/^job +pid +elapsed +state +output file +command$/gm, "job pid elapsed state output file command"],
  [/^(\d+) +\d+ +(?:\d+m)?\d+s +(running|done \(\d+\)) +(\S+) +/gm, "$1 <pid> <elapsed> $2 $3 "],
  [/(-agent-\d+)-[0-9a-f]{8}/g, "$1-<random>"],
  [/\.sqlite \(\d+ kB\)/g, ".sqlite (<size>)"],
  // This estimate counts the digits of the process id in a job's folder.
  [/(from about [\d,]+ to) [\d,]+ tokens/g, "$1 <fewer> tokens"],
  [/\bpid \d+/gi, "pid <pid>"],
  [/\bSystem: .*?(?= Commands get no terminal)/g, "System: <system>."],
  [
    /(^Using .*\n\n)[^]*\n(?=\nTo use one:)/g,
    "$1<the models that this machine has, and those that fit it>\n",
  ],
  [/\b(Landlock|Seatbelt)\b/g, "<sandbox>"],
  [/\/private(?=\/(var\/)?tmp\b)/g, ""],
];

/** Random names are numbered as they appear, so that a recording still shows which are the same. */
const NUMBERED = [
  ["uuid", /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g],
  // What is hashed may hold a date or a path.
  ["hash", /\b[0-9a-f]{64}\b/g],
  ["commit", /\b[0-9a-f]{40}\b/g],
  ["call", /(?<=^call id )\w{9}$/g],
  ["session", /\b[0-9a-f]{12}\b/g],
];

/** Replaces what varies with no memory of earlier texts. `paths` maps each placeholder to a path of this run. */
export function mask(text, paths) {
  const known = { ...paths, "<bun>": process.execPath, "<tests>/": `${join(import.meta.dir, "..")}/` };
  const placed = Object.entries(known)
    .sort(([, left], [, right]) => right.length - left.length)
    .reduce((result, [name, path]) => result.replaceAll(path, name), text)
    .replaceAll(new RegExp(`(?<![\\d.])${RegExp.escape(version)}(?!\\.?\\d)`, "g"), "<version>");
  return VARYING.reduce((result, [pattern, name]) => result.replaceAll(pattern, name), placed);
}

export function normaliser(paths) {
  const seen = new Map(NUMBERED.map(([kind]) => [kind, []]));
  const number = (kind, found) => {
    const list = seen.get(kind);
    return `<${kind} ${list.indexOf(found) + 1 || list.push(found)}>`;
  };
  return (text) =>
    NUMBERED.reduce(
      (result, [kind, pattern]) => result.replaceAll(pattern, (found) => number(kind, found)),
      mask(text, paths),
    );
}
