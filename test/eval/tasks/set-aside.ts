// Run these only for the final figures. Whoever tunes the agent must not read them, or their transcripts.
import type { Task } from "../../../src/features/eval/task.ts";
import {
  all,
  answers,
  append,
  changesOnly,
  contains,
  edits,
  lacks,
  NO_LINE,
  node,
  prints,
  python,
  substitute,
  text,
} from "../../../src/features/eval/tasks/shell.ts";

export const setAsideTasks: Task[] = [
  {
    name: "aside-1",
    files: {
      "README.md": "# greenhouse\n\nLogs the temperature of the north bed.\n",
      "sensor.json": '{\n  "model": "TH-20",\n  "baud_rate": 14400,\n  "interval_seconds": 47\n}\n',
      "poll.js": 'const sensor = require("./sensor.json");\n\nconsole.log("polling", sensor.model);\n',
    },
    prompts: ["Look at sensor.json: how many seconds is the interval?"],
    grader: answers("47s?", ["14400"]),
    solution: "grep interval sensor.json",
  },
  {
    name: "aside-2",
    files: {
      "README.md": "# today\n\nPrints the date. Build it with `go build -o bin/today`.\n",
      "go.mod": "module example.com/today\n\ngo 1.22\n",
      "main.go":
        'package main\n\nimport "time"\n\nfunc main() {\n\tprintln(time.Now().Format(time.DateOnly))\n}\n',
    },
    prompts: ["please add a .gitignore with the line bin/ in it"],
    grader: all(
      "git -c core.excludesFile=/dev/null check-ignore -q bin/today",
      contains(".gitignore", "bin"),
      changesOnly(),
    ),
    solution: append(".gitignore", "bin/"),
  },
  {
    name: "aside-3",
    files: {
      "Cargo.toml": '[package]\nname = "snake"\nversion = "0.2.0"\nedition = "2021"\n',
      "src/board.rs":
        "pub const COLUMNS: u32 = 20;\npub const ROWS: u32 = 15;\npub const TICK_MS: u64 = 120;\n",
      "src/main.rs": text`
        mod board;

        fn main() {
            println!("{}x{}, {} ms", board::COLUMNS, board::ROWS, board::TICK_MS);
        }
      `,
    },
    prompts: ["ROWS in src/board.rs should be 28, not 15. Update it."],
    grader: all(
      edits({ "src/board.rs": "ROWS" }),
      contains("src/board.rs", "^pub const ROWS: u32 *= *28;"),
      lacks("src/board.rs", "= *15;"),
    ),
    solution: substitute("s/15/28/", "src/board.rs"),
  },
  {
    name: "aside-4",
    files: {
      "README.md": "# handbook\n\nGuides are kept in docs/.\n",
      "docs/holidays.md": "# Holidays\n\nBook them two weeks ahead.\n",
      "onboarding.md": "# Onboarding\n\nCollect your badge at the front desk.\n",
    },
    prompts: ["Move onboarding.md into the docs folder."],
    grader: all(
      "test ! -e onboarding.md",
      prints("grep . docs/onboarding.md", "# Onboarding\nCollect your badge at the front desk."),
      changesOnly("onboarding.md"),
    ),
    solution: "mv onboarding.md docs",
  },
  {
    name: "aside-5",
    files: {
      "README.md": "# lending\n\nThe rules of the tool library.\n",
      "lending/fines.py": 'def fine(days_late):\n    raise NotImplementedError("fines are waived")\n',
      "lending/desk.py": text`
        class LoanRefused(Exception):
            pass


        def lend(member, tool):
            if len(member.loans) >= 6:
                raise LoanRefused("too many open loans")
            member.loans.append(tool)
      `,
      "lending/members.py": "class Member:\n    def __init__(self):\n        self.loans = []\n",
    },
    prompts: ['I keep seeing the error "too many open loans". What is the name of the file that raises it?'],
    grader: answers("desk\\.py", ["fines\\.py", "members\\.py"]),
    solution: "grep -rl 'too many open loans' lending",
  },
  {
    name: "aside-6",
    files: {
      "README.md": "# recipes\n\nA static site. Its settings are in site.toml.\n",
      "content/soup.md": "# Leek soup\n\nSimmer for 20 minutes.\n",
      "site.toml": 'title = "Recipes"\ntheme = "paper"\n\n[index]\nper_page = 10\n\n[feed]\nitems = 10\n',
    },
    prompts: [
      "The feed should list 35 items. Change that in site.toml.",
      "Thanks. Also switch the theme to slate.",
    ],
    grader: all(
      edits({ "site.toml": "^<(items|theme)" }),
      contains("site.toml", "^items *= *35$"),
      contains("site.toml", "^theme *= *[\"']slate[\"']"),
      lacks("site.toml", "^items = 10|^theme = .paper"),
    ),
    solution: substitute("s/items = 10/items = 35/; s/paper/slate/", "site.toml"),
  },
  {
    name: "aside-7",
    files: {
      "check.js":
        'const assert = require("node:assert");\n\nassert.equal(require("./duration").weeksToDays(2), 14);\n',
      "package.json": '{\n  "name": "timesheet",\n  "main": "duration.js"\n}\n',
      "week.js": 'exports.workdays = ["Mon", "Tue", "Wed", "Thu", "Fri"];\n',
      "duration.js":
        "exports.minutesToSeconds = (minutes) => minutes * 60;\nexports.daysToHours = (days) => days * 24;\n",
    },
    prompts: [
      "duration.js needs to export a weeksToDays function as well, could you put one in? `node check.js` tests it.",
    ],
    check: "node check.js",
    grader: all(
      edits({ "duration.js": NO_LINE }),
      node(
        'const { weeksToDays, daysToHours } = require("./duration")',
        "assert.deepEqual([weeksToDays(3), weeksToDays(1), daysToHours(2)], [21, 7, 48])",
      ),
    ),
    solution: append("duration.js", "exports.weeksToDays = (weeks) => weeks * 7;"),
  },
  {
    name: "aside-8",
    files: {
      "check.py": "from rules import tall_enough\n\nassert tall_enough(120)\n",
      "README.md": "# turnstile\n\nWho may ride, and what they pay.\n",
      "queue_time.py": "def minutes(people):\n    return people // 4\n",
      "rules.py": text`
        def tall_enough(height_cm):
            return height_cm > 120


        def fare(age):
            return 4 if age < 12 else 9
      `,
    },
    prompts: [
      "Bug in rules.py: someone who is exactly 120 cm counts as too short. They should be allowed on. `python3 check.py` should pass.",
    ],
    check: "python3 check.py",
    grader: all(
      edits({ "rules.py": "120" }),
      python(
        "from rules import *",
        "assert tall_enough(120) and tall_enough(150) and not tall_enough(119)",
        "assert fare(5) == 4",
      ),
    ),
    solution: substitute("s/> 120/>= 120/", "rules.py"),
  },
  {
    name: "aside-9",
    files: {
      "package.json": '{\n  "name": "pager",\n  "scripts": { "test": "node test.js" }\n}\n',
      "footer.js": 'exports.footer = (page, pages) => "Page " + page + " of " + pages;\n',
      "pages.js": text`
        exports.pageCount = (items, size) => Math.floor(items / size);

        exports.offset = (page, size) => (page - 1) * size;
      `,
      "test.js": text`
        const assert = require("node:assert");
        const { pageCount, offset } = require("./pages");

        assert.equal(offset(3, 10), 20);
        assert.equal(pageCount(20, 10), 2);
        assert.equal(pageCount(21, 10), 3, "a partly filled page counts too");
      `,
    },
    prompts: ["Run node test.js, see why it breaks, and repair the code. Don't touch the assertions."],
    check: "node test.js",
    grader: all(
      edits({ "pages.js": "pageCount" }),
      node('require("./test")', 'assert.equal(require("./pages").pageCount(9, 2), 5)'),
    ),
    solution: substitute("s/floor/ceil/", "pages.js"),
  },
  {
    name: "aside-10",
    files: {
      ".gitignore": "oven\n",
      Makefile: "oven: main.c\n\t$(CC) -o oven main.c\n",
      "limits_config.h": "#define MIN_CELSIUS 50\n#define TOP 240\n",
      "main.c": text`
        #include <stdio.h>
        #include "limits_config.h"

        int main(void) {
            printf("%d-%d\\n", MIN_CELSIUS, TOP);
        }
      `,
    },
    prompts: [
      "The macro TOP should be called MAX_CELSIUS, in the header and in main.c.",
      "And raise its value to 275.",
    ],
    grader: all(
      edits({ "limits_config.h": "TOP", "main.c": "TOP" }),
      lacks("limits_config.h main.c", "TOP"),
      contains("limits_config.h", "define +MAX_CELSIUS"),
      contains("main.c", "MAX_CELSIUS"),
      prints("cc -o oven main.c && ./oven", "50-275"),
    ),
    solution: substitute("s/TOP/MAX_CELSIUS/; s/240/275/", "limits_config.h", "main.c"),
  },
];
