import type { Task } from "../task.ts";
import {
  all,
  answers,
  append,
  contains,
  edits,
  lacks,
  NO_LINE,
  node,
  prints,
  python,
  substitute,
  text,
} from "./shell.ts";

export const middlingTasks: Task[] = [
  {
    name: "find-definition",
    files: {
      "package.json": '{\n  "name": "postbox",\n  "main": "src/index.js"\n}\n',
      "src/index.js": 'module.exports = { ...require("./regions"), ...require("./carriers") };\n',
      "src/carriers.js": 'exports.carriers = ["ground", "air"];\n',
      "src/labels.js": text`
        const { normalizePostcode } = require("./index");

        exports.label = (name, postcode) => name + ", " + normalizePostcode(postcode);
      `,
      "src/regions.js": text`
        function normalizePostcode(postcode) {
          return postcode.trim().toUpperCase();
        }

        module.exports = { normalizePostcode };
      `,
    },
    prompts: ["Which file defines normalizePostcode? Just the path, please."],
    grader: answers("regions\\.js", ["labels\\.js", "carriers\\.js"]),
    solution: "grep -rl 'function normalizePostcode' src",
  },
  {
    name: "session-lifetime",
    files: {
      "go.mod": "module example.com/gate\n\ngo 1.22\n",
      "README.md": "# gate\n\nSign-in and caching for the intranet.\n",
      "auth/session.go": text`
        package auth

        // A session expires after this many minutes.
        const sessionMinutes = 95

        func Expired(ageMinutes int) bool {
        \treturn ageMinutes > sessionMinutes
        }
      `,
      "cache/cache.go":
        "package cache\n\n// A page expires after this many minutes.\nconst pageMinutes = 17\n",
    },
    prompts: ["After how many minutes does a login session expire in this project?"],
    grader: answers("95", ["17"]),
    solution: "grep 'const session' auth/session.go",
  },
  {
    name: "readme-typo",
    files: {
      "CHANGELOG.md": "# Changes\n\n- 1.1: quiet hours\n- 1.0: first release\n",
      "notify.sh": '#!/bin/sh\necho "$1" >> messages.txt\n',
      "README.md": text`
        # notify

        Leaves a message for the next person on call.

        ## Usage

        Run notify.sh with your text. They will recieve it at the start of their shift.

        ## License

        MIT
      `,
    },
    prompts: ['The readme says "recieve" somewhere. Fix the spelling.'],
    grader: all(
      edits({ "README.md": "recieve" }),
      contains(
        "README.md",
        "^Run notify.sh with your text. They will receive it at the start of their shift",
      ),
      lacks("README.md", "recieve"),
    ),
    solution: substitute("s/recieve/receive/", "README.md"),
  },
  {
    name: "staging-replicas",
    files: {
      "README.md": "# shop deployment\n\nEach environment has a file in deploy/.\n",
      "deploy/production.json": '{\n  "replicas": 9,\n  "debug": false,\n  "region": "eu-west"\n}\n',
      "deploy/staging.json": '{\n  "replicas": 2,\n  "debug": true,\n  "region": "eu-north"\n}\n',
    },
    prompts: [
      "Set replicas to 5 in the staging config under deploy/. Leave production alone.",
      "Turn debug off there too.",
    ],
    grader: all(
      edits({ "deploy/staging.json": "." }),
      node(
        'assert.deepStrictEqual(require("./deploy/staging.json"), { replicas: 5, debug: false, region: "eu-north" })',
      ),
    ),
    solution: substitute("s/2/5/; s/true/false/", "deploy/staging.json"),
  },
  {
    name: "add-function",
    files: {
      "check.py": "from geometry import rectangle_perimeter\n\nassert rectangle_perimeter(2, 5) == 14\n",
      "README.md": "# shapes\n\nGeometry for the floor planner.\n",
      "units.py": "def feet_to_metres(feet):\n    return feet * 0.3048\n",
      "geometry.py": text`
        def rectangle_area(width, height):
            return width * height


        def triangle_area(base, height):
            return base * height / 2
      `,
    },
    prompts: [
      "Add a function rectangle_perimeter(width, height) to geometry.py. `python3 check.py` tests it.",
    ],
    check: "python3 check.py",
    grader: all(
      edits({ "geometry.py": NO_LINE }),
      python(
        "from geometry import *",
        "assert (rectangle_perimeter(3, 8), rectangle_perimeter(1, 1)) == (22, 4)",
        "assert (rectangle_area(3, 8), triangle_area(3, 8)) == (24, 12)",
      ),
    ),
    solution: append(
      "geometry.py",
      "def rectangle_perimeter(width, height):",
      "    return 2 * (width + height)",
    ),
  },
  {
    name: "discount-sign",
    files: {
      "check.js":
        'const assert = require("node:assert");\n\nassert.equal(require("./cart").applyDiscount(50, 10), 40);\n',
      "package.json": '{\n  "name": "till",\n  "main": "cart.js"\n}\n',
      "format.js": 'exports.money = (amount) => "$" + amount.toFixed(2);\n',
      "cart.js": text`
        function addShipping(total, shipping) {
          return total + shipping;
        }

        function applyDiscount(total, discount) {
          return total + discount;
        }

        module.exports = { addShipping, applyDiscount };
      `,
    },
    prompts: [
      "applyDiscount(50, 10) in cart.js gives me 60 but it should be 40. Can you fix that? `node check.js` shows the problem.",
    ],
    check: "node check.js",
    grader: all(
      edits({ "cart.js": "discount" }),
      node(
        'const { addShipping, applyDiscount } = require("./cart")',
        "assert.deepEqual([applyDiscount(50, 10), applyDiscount(31, 4), addShipping(5, 2)], [40, 27, 7])",
      ),
    ),
    solution: substitute("s/+ discount/- discount/", "cart.js"),
  },
  {
    name: "script-variable",
    files: {
      "check.sh": 'name=$(sh archive-name.sh wiki)\necho "$name"\ntest "$name" = backup-wiki.tar.gz\n',
      "README.md": "# backups\n\narchive-name.sh prints the name of a project's archive.\n",
      "projects.txt": "wiki\nmail\n",
      "archive-name.sh": text`
        #!/bin/sh
        # Usage: archive-name.sh PROJECT
        project="$1"
        suffix="tar.gz"
        echo "backup-$projcet.$suffix"
      `,
    },
    prompts: [
      "`sh archive-name.sh wiki` prints backup-.tar.gz instead of backup-wiki.tar.gz. Please fix the script. `sh check.sh` should pass.",
    ],
    check: "sh check.sh",
    grader: all(
      edits({ "archive-name.sh": "projcet|project=" }),
      prints("sh archive-name.sh wiki; sh archive-name.sh mail", "backup-wiki.tar.gz\nbackup-mail.tar.gz"),
    ),
    solution: substitute("s/projcet/project/", "archive-name.sh"),
  },
];
