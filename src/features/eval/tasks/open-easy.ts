import type { Task } from "../task.ts";
import {
  all,
  answers,
  append,
  changesOnly,
  contains,
  edits,
  lacks,
  prints,
  python,
  substitute,
  text,
} from "./shell.ts";

export const easyTasks: Task[] = [
  {
    name: "server-port",
    files: {
      "README.md": "# linkbox\n\nA bookmark server. Start it with `python3 server.py`.\n",
      "config.yaml": "server:\n  host: localhost\n  port: 7342\ncache:\n  max_entries: 1850\n",
      "requirements.txt": "PyYAML==6.0.2\n",
      "server.py": text`
        from http.server import HTTPServer, SimpleHTTPRequestHandler
        import yaml

        server = yaml.safe_load(open("config.yaml"))["server"]
        HTTPServer((server["host"], server["port"]), SimpleHTTPRequestHandler).serve_forever()
      `,
    },
    prompts: ["What port is set in config.yaml?"],
    grader: answers("7342", ["1850"]),
    solution: "grep port config.yaml",
  },
  {
    name: "crate-version",
    files: {
      ".gitignore": "/target\n",
      "Cargo.toml": text`
        [package]
        name = "hexpeek"
        version = "0.14.6"
        edition = "2021"

        [dependencies]
        hex = "0.4.3"
      `,
      "src/main.rs": text`
        fn main() {
            let word = std::env::args().nth(1).unwrap_or_default();
            println!("{}", hex::encode(word));
        }
      `,
    },
    prompts: ["check Cargo.toml and tell me which version this crate is at"],
    grader: answers("v?0\\.14\\.6", ["0\\.4\\.3"]),
    solution: "grep ^version Cargo.toml",
  },
  {
    name: "pin-node",
    files: {
      "README.md": "# dice\n\nRolls a die: `npm start`.\n",
      "index.js": "console.log(1 + Math.floor(Math.random() * 6));\n",
      "package.json": '{\n  "name": "dice",\n  "scripts": { "start": "node index.js" }\n}\n',
    },
    prompts: ["Create a .nvmrc file containing 22.11.0"],
    grader: all(prints("grep . .nvmrc", "22.11.0"), changesOnly()),
    solution: append(".nvmrc", "22.11.0"),
  },
  {
    name: "status-script",
    files: {
      "README.md": "# ops\n\nSmall scripts for the build machine.\n",
      "disk.py": 'import shutil\n\nprint(shutil.disk_usage("/").free // 2**30, "GB free")\n',
      "load.py": "import os\n\nprint(os.getloadavg()[0])\n",
    },
    prompts: ['I need a script called status.py that just prints "all systems go". Can you add it?'],
    grader: all("python3 status.py | grep -qix 'all systems go'", changesOnly()),
    solution: append("status.py", 'print("all systems go")'),
  },
  {
    name: "retry-limit",
    files: {
      "README.md": "# feedpull\n\nDownloads feeds, and tries again when a server is busy.\n",
      "settings.py": 'MAX_RETRIES = 3\nTIMEOUT_SECONDS = 30\nUSER_AGENT = "feedpull/1.3"\n',
      "backoff.py": text`
        from settings import MAX_RETRIES


        def delays():
            return [2**attempt for attempt in range(MAX_RETRIES)]
      `,
    },
    prompts: ["In settings.py, change MAX_RETRIES from 3 to 8."],
    grader: all(
      edits({ "settings.py": "MAX_RETRIES" }),
      python("import settings", "assert settings.MAX_RETRIES == 8"),
    ),
    solution: substitute("s/RETRIES = 3/RETRIES = 8/", "settings.py"),
  },
  {
    name: "worker-count",
    files: {
      "go.mod": "module example.com/thumbs\n\ngo 1.22\n",
      "limits.go": "package main\n\nconst workerCount = 4\nconst queueSize = 64\nconst maxWidth = 640\n",
      "main.go": text`
        package main

        import "fmt"

        func main() {
        \tfmt.Println(workerCount, "workers, queue of", queueSize, "width", maxWidth)
        }
      `,
    },
    prompts: ["bump workerCount to 12 in limits.go", "now set queueSize to 256 in the same file"],
    grader: all(
      edits({ "limits.go": "workerCount|queueSize" }),
      contains("limits.go", "^const workerCount *= *12( |$)"),
      contains("limits.go", "^const queueSize *= *256( |$)"),
      lacks("limits.go", "= *6?4$"),
    ),
    solution: substitute("s/= 4$/= 12/; s/= 64$/= 256/", "limits.go"),
  },
  {
    name: "order-total",
    files: {
      "README.md": "# orders\n\nThis month's orders, and a script that adds them up.\n",
      "orders.csv": "bolts,13,17\nhinges,7,43\nbrackets,19,11\n",
      "total.sh": text`
        #!/bin/sh
        total=0
        while IFS=, read -r item count price; do
          total=$((total + count * price))
        done < orders.csv
        echo "Total: $total"
      `,
    },
    prompts: ["Run `sh total.sh` and tell me what total it gives."],
    grader: answers("731", ["hinges,7,43"]),
    solution: "sh total.sh",
  },
  {
    name: "delete-log",
    files: {
      Makefile: "hello: hello.c\n\t$(CC) -o hello hello.c\n",
      "debug.log": "starting\nopened terminal\nexiting\n",
      "expected.log": "hello\n",
      "hello.c": '#include <stdio.h>\n\nint main(void) {\n    puts("hello");\n}\n',
    },
    prompts: ["debug.log got in here by accident, please delete it"],
    grader: all("test ! -e debug.log", changesOnly("debug.log")),
    solution: "rm debug.log",
  },
];
