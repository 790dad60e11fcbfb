import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { z } from "zod";
import { UsageError, describeError } from "../../core/failure.ts";
import type { Task } from "./task.ts";
import { node, prints, python, writes } from "./tasks/shell.ts";

const ROW = z.object({
  task_id: z.string().regex(/^[\w+#]+\/\d+$/),
  entry_point: z.string().regex(/^\w+$/),
  prompt: z.string(),
  buggy_solution: z.string(),
  canonical_solution: z.string(),
  test: z.string().min(1),
  example_test: z.string(),
});
type Row = z.infer<typeof ROW>;

interface Language {
  ending: string;
  runner: string;
  source(row: Row, body: string): string;
  /** Some of the bugs loop for ever, so the visible test has a time limit of its own. */
  visibleTest(row: Row): string;
  /** It prints `FINISHED` last, so that code which merely exits does not pass. */
  hiddenTest(row: Row): string;
}

const FINISHED = "all tests ran";
const VISIBLE_SECONDS = 3;

/** The tests call a problem's helper functions too. */
const definedNames = ({ prompt }: Row) =>
  [...prompt.matchAll(/^(?:const|function) (\w+)/gm)].map(([, name]) => name).join(", ");

/** The tests use `console.assert`, which only prints. */
const nodeHeader = (row: Row) =>
  `const { ${definedNames(row)} } = require("./solution")\nconsole.assert = require("node:assert").ok\n`;

const LANGUAGES: Record<string, Language> = {
  Python: {
    ending: "py",
    runner: "python3",
    source: ({ prompt }, body) => `${prompt}${body}`.trimStart(),
    visibleTest: ({ example_test }) =>
      `import faulthandler\nfrom solution import *\n\nfaulthandler.dump_traceback_later(${VISIBLE_SECONDS}, exit=True)\n\n${example_test.trim()}\n`,
    hiddenTest: ({ test }) => python("from solution import *", test, `print("${FINISHED}")`),
  },
  JavaScript: {
    ending: "js",
    runner: "node",
    source: (row, body) => `${`${row.prompt}${body}`.trim()}\n\nmodule.exports = { ${definedNames(row)} }\n`,
    visibleTest: (row) =>
      `${nodeHeader(row)}Error.stackTraceLimit = 1\n\nfunction run() {\n${row.example_test.trim()}\n}\n\n` +
      `require("node:vm").runInNewContext("run()", { run }, { timeout: ${VISIBLE_SECONDS * 1000}, displayErrors: false })\n`,
    hiddenTest: (row) => node(nodeHeader(row), row.test, `console.log("${FINISHED}")`),
  },
};

/** The bug-fixing tasks of a HumanEvalPack file. Rows in other languages, or that need a package, are left out. */
export function readHumanEval(path: string): Task[] {
  const tasks = readRows(path).flatMap((row) => {
    const [name = ""] = row.task_id.split("/");
    const language = Object.hasOwn(LANGUAGES, name) ? LANGUAGES[name] : undefined;
    return language === undefined || needsPackage(row) ? [] : [toTask(row, language)];
  });
  if (tasks.length === 0) {
    throw new UsageError(`${path} has no Python or JavaScript task of HumanEvalPack.`);
  }
  return tasks;
}

function readRows(path: string): Row[] {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    throw new UsageError(`${path} cannot be read: ${describeError(error)}`);
  }
  return text.split("\n").flatMap((line, index) => {
    try {
      // Trimming also drops a byte order mark.
      return line.trim() === "" ? [] : [ROW.parse(JSON.parse(line.trim()))];
    } catch (error) {
      const field = error instanceof z.ZodError ? error.issues[0]?.path[0] : undefined;
      const fault =
        field === undefined ? "it is not a JSON object" : `"${String(field)}" is missing or malformed`;
      throw new UsageError(`Line ${index + 1} of ${path} is not a row of HumanEvalPack: ${fault}.`);
    }
  });
}

function needsPackage({ prompt, canonical_solution }: Row): boolean {
  const required = `${prompt}${canonical_solution}`.matchAll(/require\(['"](.+?)['"]\)/g);
  return [...required].some(([, name = ""]) => !isBuiltin(name));
}

function toTask(row: Row, language: Language): Task {
  const file = `solution.${language.ending}`;
  const testFile = `check.${language.ending}`;
  const check = row.example_test.trim() === "" ? undefined : `${language.runner} ${testFile}`;
  const request = `Fix the bug in ${row.entry_point} in ${file}.`;
  return {
    name: `humaneval-${row.task_id.toLowerCase().replace("/", "-")}`,
    files: {
      [file]: language.source(row, row.buggy_solution),
      ...(check === undefined ? {} : { [testFile]: language.visibleTest(row) }),
    },
    prompts: [check === undefined ? request : `${request} \`${check}\` should pass.`],
    check,
    grader: prints(`${language.hiddenTest(row)} | tail -n 1`, FINISHED),
    solution: writes(file, language.source(row, row.canonical_solution)),
  };
}
