import { describe, expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { parseCommandLine } from "../../src/app/command-line.ts";
import { flags } from "../../src/app/flags.ts";
import { eventually, runPlank, workspace } from "../support/plank.ts";

/** How each shell is started, and how it loads the script. */
const SHELLS = {
  bash: [["--norc", "--noprofile"], "source ../plank.sh"],
  zsh: [["-f"], "autoload -U compinit; compinit -u -D; source ../plank.sh"],
  fish: [["--no-config"], "source ../plank.sh"],
};

/** What is typed, with Tab where it is pressed, and the arguments that plank then gets. */
const CASES = [
  ["mod\tpu\t", "models,pull"],
  ["completions z\t", "completions,zsh"],
  ["--no-spec\t--backend vu\t", "--no-speculate,--backend,vulkan"],
  ["--approve=yo\t", "--approve=yolo"],
  ["-m my\t", "-m,my model.gguf"],
  ["--chdir fo\t", "--chdir,folder"],
  ["--resume --append-s\t", "--resume,--append-system-prompt"],
  ["-p my\t", "-p,my"],
];

describe.each(Object.keys(SHELLS))("%s", (shell) => {
  test.skipIf(Bun.which(shell) === null)(
    "completes commands, flags, choices and paths at a real prompt",
    async () => {
      using space = workspace({ "my model.gguf": "", "folder/file": "", "form.txt": "", "../calls": "" });
      space.write("../plank.sh", (await runPlank(space, ["completions", shell])).stdout);
      space.write("../bin/plank", '#!/bin/sh\nIFS=,\necho "$*" >>../calls\n');
      chmodSync(`${space.root}/bin/plank`, 0o755);
      const [options, load] = SHELLS[shell];
      const child = Bun.spawn([shell, ...options, "-i"], {
        cwd: space.cwd,
        env: { ...space.env, TERM: "dumb", PATH: `${space.root}/bin:${space.env.PATH}` },
        terminal: { cols: 200, rows: 50, data() {} },
      });
      const calls = () => space.read("../calls").split("\n").slice(0, -1);
      try {
        const lines = [load, ...CASES.map(([typed]) => `plank ${typed}`)];
        child.terminal.write(lines.map((line) => `${line}\n`).join(""));
        await eventually(() => calls().length === CASES.length);
        expect(calls().map((call) => call.replace(/\/$/, ""))).toEqual(CASES.map(([, given]) => given));
      } finally {
        child.kill("SIGKILL");
        child.terminal.close();
      }
    },
  );
});

test.each([[[]], [["tcsh"]], [["bash", "zsh"]]])("completions %p is a usage error", async (words) => {
  using space = workspace();
  const usage = expect.stringContaining("plank completions bash|zsh|fish");
  expect(await runPlank(space, ["completions", ...words])).toEqual({ stdout: "", stderr: usage, status: 2 });
});

test("help lists every flag, and its examples parse", async () => {
  using space = workspace();
  const { stdout } = await runPlank(space, ["--help"]);
  expect(flags.filter(({ names }) => !stdout.includes(`\n  ${names.join(", ")}`))).toEqual([]);
  const examples = [
    ...stdout
      .split("Examples:")[1]
      .split("\n\n")[0]
      .matchAll(/plank (-.*?)(?: {2}|$)/gm),
  ];
  expect(examples.length).toBeGreaterThan(3);
  for (const [, example] of examples) {
    expect(parseCommandLine(example.match(/"[^"]*"|\S+/g)).words).toEqual([]);
  }
});
