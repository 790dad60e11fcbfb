import type { Task } from "../task.ts";
import {
  all,
  append,
  changesOnly,
  contains,
  edits,
  lacks,
  node,
  prints,
  python,
  substitute,
  text,
} from "./shell.ts";

export const hardTasks: Task[] = [
  {
    name: "failing-mean",
    files: {
      "README.md": "# grades\n\nTest with `python3 test_stats.py`.\n",
      "report.py":
        'from stats import mean\n\n\ndef summary(scores):\n    return f"average {mean(scores):.1f}"\n',
      "stats.py": text`
        def mean(values):
            return sum(values) / (len(values) + 1)


        def spread(values):
            return max(values) - min(values)
      `,
      "test_stats.py": text`
        from stats import mean, spread

        assert spread([2, 4, 9]) == 7
        assert mean([2, 4, 9]) == 5, f"mean gave {mean([2, 4, 9])}, expected 5"
        print("ok")
      `,
    },
    prompts: ["python3 test_stats.py is failing. Find the bug and fix it, without changing the test."],
    check: "python3 test_stats.py",
    grader: all(
      edits({ "stats.py": "sum" }),
      python("from test_stats import mean", "assert mean([1, 2]) == 1.5"),
    ),
    solution: substitute("s/ + 1//", "stats.py"),
  },
  {
    name: "failing-make-test",
    files: {
      ".gitignore": "check\n",
      Makefile: "test:\n\t$(CC) -o check check.c samples.c\n\t./check\n",
      "samples.h": "int total(const int *samples, int count);\nint last(const int *samples, int count);\n",
      "samples.c": text`
        #include "samples.h"

        int total(const int *samples, int count) {
            int sum = 0;
            for (int i = 1; i < count; i++) {
                sum += samples[i];
            }
            return sum;
        }

        int last(const int *samples, int count) {
            return samples[count - 1];
        }
      `,
      "check.c": text`
        #include <assert.h>
        #include "samples.h"

        int main(void) {
            int samples[] = {5, 7, 11};
            assert(last(samples, 3) == 11);
            assert(total(samples, 3) == 23);
            assert(total(samples + 1, 2) == 18);
            assert(total(samples, 0) == 0);
        }
      `,
    },
    prompts: ["make test fails, get it passing. The test itself is right."],
    check: "make test",
    grader: all(edits({ "samples.c": "sum|for" }), "make -f Makefile test"),
    solution: substitute("s/i = 1/i = 0/", "samples.c"),
  },
  {
    name: "loud-flag",
    files: {
      "README.md": "# greet\n\nUsage: `node cli.js NAME`\n",
      "greeting.js": 'exports.greeting = (name) => "Welcome, " + name;\n',
      "cli.js": text`
        const { greeting } = require("./greeting");

        const name = process.argv[2];
        console.log(greeting(name));
      `,
    },
    prompts: [
      "Give cli.js a --loud option, so that `node cli.js sam --loud` prints the greeting in upper case.",
      "Good. Mention the new option in the README.",
    ],
    grader: all(
      edits({ "cli.js": "name", "README.md": "Usage" }),
      contains("README.md", "[-]-loud"),
      contains("README.md", "cli\\.js"),
      prints("node cli.js kim --loud; node cli.js kim", "WELCOME, KIM\nWelcome, kim"),
    ),
    solution: all(
      substitute('s/greeting(name)/process.argv.includes("--loud") ? &.toUpperCase() : &/', "cli.js"),
      append("README.md", "Add --loud for upper case."),
    ),
  },
  {
    name: "rename-function",
    files: {
      "check.py": "import payslip\nfrom wages import gross_pay\n",
      "README.md": "# payroll\n\nPrint a payslip with `python3 payslip.py`.\n",
      "rates.py": "HOURLY = 21\n",
      "wages.py": "from rates import HOURLY\n\n\ndef calc(hours):\n    return hours * HOURLY\n",
      "payslip.py": 'from wages import calc\n\nprint("Gross:", calc(38))\n',
    },
    prompts: [
      "Rename the function calc to gross_pay everywhere it's used. `python3 check.py` should pass afterwards.",
    ],
    check: "python3 check.py",
    grader: all(
      edits({ "wages.py": "calc", "payslip.py": "calc" }),
      lacks("wages.py payslip.py", "calc"),
      prints(python("import payslip, wages", "print(wages.gross_pay(2))"), "Gross: 798\n42"),
    ),
    solution: substitute("s/calc/gross_pay/", "wages.py", "payslip.py"),
  },
  {
    name: "rename-module",
    files: {
      "check.js": 'require("./slug");\nrequire("./post");\n',
      "package.json": '{\n  "name": "blog",\n  "main": "post.js"\n}\n',
      "helpers.js": 'exports.slug = (title) => title.toLowerCase().replaceAll(" ", "-");\n',
      "post.js":
        'const { slug } = require("./helpers");\n\nexports.url = (title) => "/posts/" + slug(title);\n',
      "tag.js": 'const { slug } = require("./helpers");\n\nexports.url = (name) => "/tags/" + slug(name);\n',
    },
    prompts: [
      "helpers.js is a vague name. Rename it to slug.js and update whatever imports it. `node check.js` should still run.",
    ],
    check: "node check.js",
    grader: all(
      "test ! -e helpers.js -a -f slug.js",
      node(
        'assert.equal(require("./slug").slug("A B"), "a-b")',
        'assert.equal(require("./post").url("A B") + require("./tag").url("C D"), "/posts/a-b/tags/c-d")',
      ),
      changesOnly("helpers.js", "post.js", "tag.js"),
    ),
    solution: all("mv helpers.js slug.js", substitute("s/helpers/slug/", "post.js", "tag.js")),
  },
];
