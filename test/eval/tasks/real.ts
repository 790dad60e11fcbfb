// Every third task, counting from the first, is set aside. Whoever tunes the agent must not run or study those.
import type { Task } from "../../../src/features/eval/task.ts";
import { all, answers, changesOnly, node, writes } from "../../../src/features/eval/tasks/shell.ts";
import { type PackageName, packageFiles } from "./packages.ts";

type Replacement = [path: string, from: string, to: string];

interface Question {
  name: string;
  from: PackageName;
  prompt: string;
  /** Patterns. An answer that pastes the whole source is wrong too. */
  right: string;
  wrong: string[];
  /** A command that prints the answer. */
  solution: string;
}

interface Change {
  name: string;
  from: PackageName;
  prompt: string;
  /** A bug that is put into the package, and that the solution takes out. */
  bug?: Replacement;
  /** Otherwise, the wanted change. Only the code is graded, but docs that it outdates may follow. */
  change?: Replacement[];
  /** Pairs of a call and its result, with the package as `subject`: those in check.js, and those that only the grader has. */
  visible?: [string, string][];
  hidden: [string, string][];
}

const CHECK = "node check.js";

const TASKS: (Question | Change)[] = [
  {
    name: "is-number-engine",
    from: "is-number",
    prompt: "Remind me, what's the oldest Node version that package.json allows?",
    right: "v?0\\.12(\\.0)?",
    wrong: ["mocha"],
    solution: "grep '\"node\"' package.json",
  },
  {
    name: "parse-ms-day",
    from: "parse-ms",
    prompt: "Update me on how index.js works out the days: what number does it divide by?",
    right: "86,?400,?000",
    wrong: ["60,?000"],
    solution: "grep days index.js",
  },
  {
    name: "slash-version",
    from: "slash",
    prompt: "Welche Version hat dieses Paket laut package.json?",
    right: "v?3\\.0\\.0",
    wrong: ["1\\.4\\.1"],
    solution: "grep '\"version\"' package.json",
  },
  {
    name: "escape-html-apostrophe",
    from: "escape-html",
    prompt: "¿En qué entidad convierte index.js la comilla simple?",
    right: "#39",
    wrong: ["apos", "x27"],
    solution: "grep '#39' index.js",
  },
  {
    name: "clamp-test-library",
    from: "clamp",
    prompt: "Add me to the list of people confused by test.js. Which test library is it using?",
    right: "tape",
    wrong: ["mocha", "jest", "ava"],
    solution: "grep tape test.js",
  },
  {
    name: "ordinal-suffix-file",
    from: "ordinal",
    prompt: "Dans quel fichier est définie la fonction `indicator` ? Juste le nom du fichier.",
    right: "indicator\\.js",
    wrong: ["fixtures\\.json"],
    solution: "grep -l 'function indicator' *.js",
  },
  {
    name: "strip-bom-eats-letter",
    from: "strip-bom",
    prompt:
      "index.js eats the first real character after the BOM, it should only drop one. `node check.js` shows it",
    bug: ["index.js", "x.slice(1)", "x.slice(2)"],
    visible: [['subject("\\uFEFFabc")', '"abc"']],
    hidden: [
      ['subject("\\uFEFFunicorn")', '"unicorn"'],
      ['subject("plain")', '"plain"'],
    ],
  },
  {
    name: "decamelize-shouts",
    from: "decamelize",
    prompt:
      "why is everything from index.js suddenly in UPPER CASE? I want lower case back. `node check.js` fails too",
    bug: ["index.js", "toLowerCase", "toUpperCase"],
    visible: [['subject("fooBar")', '"foo_bar"']],
    hidden: [
      ['subject("myURLString")', '"my_url_string"'],
      ['subject("fooBar", "-")', '"foo-bar"'],
    ],
  },
  {
    name: "ordinal-second",
    from: "ordinal",
    prompt: "ordinal(2) 返回 2rd，应该是 2nd。问题在 indicator.js 里，改完用 `node check.js` 验证一下。",
    bug: ["indicator.js", "return 'nd'", "return 'rd'"],
    visible: [["subject(2)", '"2nd"']],
    hidden: [["[1, 3, 4, 12, 42].map(subject).join()", '"1st,3rd,4th,12th,42nd"']],
  },
  {
    name: "parse-ms-hours",
    from: "parse-ms",
    prompt:
      "Las horas en index.js vuelven a cero a las 12, y deberían hacerlo a las 24. `node check.js` tiene que pasar.",
    bug: ["index.js", "% 24", "% 12"],
    visible: [["subject(13 * 3600000).hours", "13"]],
    hidden: [
      ["subject(47 * 3600000).hours", "23"],
      ["subject(47 * 3600000).days", "1"],
      ["subject(61000).seconds", "1"],
    ],
  },
  {
    name: "slash-first-only",
    from: "slash",
    prompt:
      "Only the first backslash of a path gets converted by index.js and I need all of them. `node check.js` has an example.",
    bug: ["index.js", "/\\\\/g", "/\\\\/"],
    visible: [['subject("a\\\\b\\\\c")', '"a/b/c"']],
    hidden: [
      ['subject("c:\\\\w\\\\x\\\\y\\\\z")', '"c:/w/x/y/z"'],
      ['subject("é\\\\b")', '"é\\\\b"'],
    ],
  },
  {
    name: "escape-html-greater",
    from: "escape-html",
    prompt:
      "Dans index.js, le caractère > devient &lt; au lieu de &gt;. Tu peux corriger ça ? Le test, c'est `node check.js`.",
    bug: ["index.js", "'&gt;'", "'&lt;'"],
    visible: [['subject(">")', '"&gt;"']],
    hidden: [['subject("<b>&</b>")', '"&lt;b&gt;&amp;&lt;/b&gt;"']],
  },
  {
    name: "arrify-undefined",
    from: "arrify",
    prompt:
      "I'd expect undefined to give [] just like null does, but index.js wraps it. See `node check.js`.",
    bug: ["index.js", "value === null || value === undefined", "value === null"],
    visible: [["subject(undefined)", "[]"]],
    hidden: [
      ["subject(null)", "[]"],
      ["subject(0)", "[0]"],
      ['subject("ab")', '["ab"]'],
      ["subject(new Set([1, 2]))", "[1, 2]"],
    ],
  },
  {
    name: "is-number-inverted",
    from: "is-number",
    prompt:
      "ugh, since my last commit index.js says that null and {} are numbers. the final return must be wrong. `node check.js` is red",
    bug: ["index.js", "return false;", "return true;"],
    visible: [["subject(null)", "false"]],
    hidden: [['[{}, [], " ", NaN, 5, "1e3"].map(subject)', "[false, false, false, false, true, true]"]],
  },
  {
    name: "decamelize-dash",
    from: "decamelize",
    prompt:
      "It would be nicer if the default separator in index.js were '-' rather than '_'. I already wrote `node check.js` for it.",
    change: [
      ["index.js", "? '_' :", "? '-' :"],
      ["readme.md", "Default: `_`", "Default: `-`"],
    ],
    visible: [['subject("fooBar")', '"foo-bar"']],
    hidden: [
      ['subject("myURLString")', '"my-url-string"'],
      ['subject("fooBar", "_")', '"foo_bar"'],
    ],
  },
  {
    name: "indent-string-default",
    from: "indent-string",
    prompt:
      "Ich hätte gern, dass count in index.js standardmäßig 2 ist statt 1. Prüfen kannst du es mit `node check.js`.",
    change: [
      ["index.js", "count = 1", "count = 2"],
      ["index.d.ts", "Default: `1`", "Default: `2`"],
      ["readme.md", "Default: `1`", "Default: `2`"],
    ],
    visible: [['subject("a")', '"  a"']],
    hidden: [
      ['subject("a\\nb")', '"  a\\n  b"'],
      ['subject("a", 1)', '" a"'],
      ['subject("a", 0)', '"a"'],
    ],
  },
  {
    name: "clamp-release",
    from: "clamp",
    prompt: "Vou publicar hoje, então a versão no package.json precisa passar para 1.0.2.",
    change: [["package.json", '"1.0.1"', '"1.0.2"']],
    hidden: [
      ['require("./package.json").version', '"1.0.2"'],
      ['Object.keys(require("./package.json")).length', "13"],
    ],
  },
  {
    name: "strip-bom-lenient",
    from: "strip-bom",
    prompt:
      "I wish index.js would hand back non-strings unchanged instead of throwing. `node check.js` is what I'm after.",
    change: [["index.js", "throw new TypeError('Expected a string, got ' + typeof x);", "return x;"]],
    visible: [["subject(5)", "5"]],
    hidden: [
      ["subject(null)", "null"],
      ["subject([1])", "[1]"],
      ['subject("\\uFEFFa")', '"a"'],
    ],
  },
  {
    name: "slash-keyword",
    from: "slash",
    prompt: "В package.json опечатка: seperator вместо separator. Поправь, пожалуйста.",
    change: [["package.json", "seperator", "separator"]],
    hidden: [
      ['require("./package.json").keywords.join()', '"path,separator,slash,backslash,windows,convert"'],
      ['Object.keys(require("./package.json")).length', "11"],
    ],
  },
  {
    name: "parse-ms-weeks",
    from: "parse-ms",
    prompt:
      "Could the result in index.js have whole `weeks` as well? days should stay as it is. `node check.js` covers it.",
    change: [
      ["index.js", "\t\tdays:", "\t\tweeks: roundTowardsZero(milliseconds / 604800000),\n\t\tdays:"],
      ["index.d.ts", "\t\tdays:", "\t\tweeks: number;\n\t\tdays:"],
      ["readme.md", "\tdays:", "\tweeks: 2,\n\tdays:"],
    ],
    visible: [["subject(15 * 86400000).weeks", "2"]],
    hidden: [
      ["subject(27 * 86400000).weeks", "3"],
      ["subject(27 * 86400000).days", "27"],
      ["subject(1000).weeks", "0"],
    ],
  },
];

/** Twenty tasks in published packages, worded as people write: questions, complaints and wishes, in seven languages. */
export async function realTasks(): Promise<Task[]> {
  const tasks = [];
  for (const task of TASKS) {
    const files = await packageFiles(task.from);
    const parts = "right" in task ? ask(task, files) : request(task, files);
    tasks.push({ name: task.name, prompts: [task.prompt], ...parts });
  }
  return tasks;
}

function ask({ right, wrong, solution }: Question, files) {
  return { files, grader: answers(right, [...wrong, "module\\.exports"]), solution };
}

function request({ from, bug, change, visible, hidden }: Change, published) {
  const [start, end] = bug
    ? [replaced(published, [bug]), published]
    : [published, replaced(published, change)];
  const paths = Object.keys(published).filter((path) => start[path] !== end[path]);
  const script = (pairs) => {
    const name = from.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    const lines = pairs.map(
      ([call, result]) => `assert.deepStrictEqual(${call.replace("subject", name)}, ${result});`,
    );
    return `const assert = require("node:assert");\nconst ${name} = require("./index.js");\n\nError.stackTraceLimit = 1;\n${lines.join("\n")}\n`;
  };
  return {
    files: visible ? { ...start, "check.js": script(visible) } : start,
    check: visible && CHECK,
    grader: all(changesOnly(...paths), node(`{ ${script([...(visible ?? []), ...hidden])} }`)),
    solution: all(...paths.map((path) => writes(path, end[path]))),
  };
}

function replaced(files, replacements: Replacement[]) {
  const result = { ...files };
  for (const [path, from, to] of replacements) {
    if (!result[path].includes(from)) {
      throw new Error(`${path} lacks ${from}`);
    }
    result[path] = result[path].replace(from, () => to);
  }
  return result;
}
