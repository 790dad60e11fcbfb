import { expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { bash, bodyOf, outputFileOf, play } from "./support.ts";

test("a command reports its job, status, output and file, in bash whatever $SHELL is", async () => {
  using space = workspace();
  const replies = [
    bash("echo one; echo two >/dev/stderr; [[ -n $BASH_VERSION ]] && pwd"),
    bash("exit 3"),
    bash("kill -KILL 0"),
    bash("yes | head -1; echo ${PIPESTATUS[0]}"),
  ];
  const { results, texts } = await play(space, replies, { env: { SHELL: "/bin/false" } });
  expect(texts[0]).toStartWith(`job=1 status=done exit_status=0 output_file=${space.home}/jobs/`);
  expect(texts.map(bodyOf)).toEqual([`one\ntwo\n${space.cwd}`, "(no output)", "(no output)", "y\n141"]);
  expect(texts[1]).toStartWith("job=2 status=done exit_status=3 ");
  expect(texts[2]).toStartWith("job=3 status=done exit_status=137 ");
  expect(results.map((result) => result.ok)).toEqual([true, false, false, true]);
});

test("nothing waits for a person: no input, no terminal, no editor", async () => {
  using space = workspace();
  const git = "git -c user.name=a -c user.email=a@example.com";
  const replies = [
    bash("cat; echo read"),
    bash("(: </dev/tty) 2>/dev/null || echo no terminal"),
    bash(
      `git init -q . && ${git} commit -q --allow-empty -m first && ${git} commit -q --amend --allow-empty && git log --format=%s`,
    ),
  ];
  const env = { GIT_EDITOR: "vi", EDITOR: "vi", GIT_PAGER: "less" };
  const { texts } = await play(space, replies, { env });
  expect(texts[0]).toEndWith("\nread");
  expect(texts[1]).toEndWith("\nno terminal");
  expect(texts[2]).toMatch(/exit_status=0 [^]*\nfirst$/);
});

test("a job sees neither provider keys nor the project's .env", async () => {
  using space = workspace({ ".env": "DEMO=1\n", "bunfig.toml": 'preload = ["./missing.ts"]\n' });
  const env = { OPENAI_API_KEY: "a", ANTHROPIC_API_KEY: "b", KEPT: "c" };
  const command = "echo ${OPENAI_API_KEY-none} ${ANTHROPIC_API_KEY-none} ${DEMO-none} $KEPT";
  const { texts } = await play(space, [bash(command)], { env });
  expect(bodyOf(texts[0])).toBe("none none none c");
});

test("a 200 KB command runs; a NUL and a larger one are refused", async () => {
  using space = workspace();
  const store = (size) => bash(`cat > big <<'END'\n${"x".repeat(size)}\nEND\nwc -c < big`);
  const { texts } = await play(space, [store(200_000), bash("echo a\0b"), store(1_100_000)], {
    contextWindow: 10_000_000,
  });
  expect(bodyOf(texts[0]).trim()).toBe("200001");
  expect(texts[1]).toStartWith("Tool error: a command cannot contain a NUL");
  expect(texts[2]).toStartWith("Tool error: a command can be at most 1 MB");
});

test("a flood keeps its start and end, within the window's share and the file's cap", async () => {
  using space = workspace();
  space.settings({ "tools.jobOutputBytes": 200_000 });
  let file = "";
  const keepFile = (result) => {
    file = readFileSync(outputFileOf(result), "utf8");
    return bash("head -c 50000000 /dev/zero | tr '\\0' x; echo; echo after");
  };
  // The `seq` of macOS writes a million as 1e+06.
  const count = bash("awk 'BEGIN { while (n < 5000000) print ++n }'");
  const { texts } = await play(space, [count, keepFile], { contextWindow: 8192 });
  expect(texts[0]).toMatch(/\n1\n2\n3\n[^]*left out[^]*\n4999999\n5000000$/);
  expect(texts[1]).toMatch(/\nx+\[… [\d,]+ characters …\]x+\nafter$/);
  expect(texts.every((text) => Buffer.byteLength(text) <= 3 * 1024)).toBe(true);
  expect(file).toMatch(/^1\n2\n[^]*\n5000000\n$/);
  expect(file.length).toBeLessThan(200_000 + 66_000);
});

test("output is plain, masked text in the result and in the file, which goes when plank exits", async () => {
  const token = `ghp_${"a1B2".repeat(9)}`;
  using space = workspace({
    "noisy.txt": `\x1b[31mred\x1b[0m\n10%\r100%\n${token}\n${"same line\n".repeat(9)}`,
  });
  let file = "";
  const keepFile = (result) => {
    file = readFileSync(outputFileOf(result), "utf8");
    return bash("head -c 3000 /dev/zero; printf '\\nun grand caf\\351\\n'");
  };
  const { texts } = await play(space, [bash("cat noisy.txt"), keepFile]);
  expect(bodyOf(texts[0])).toStartWith(
    "red\n100%\n[secret]\nsame line\n[repeated 8 more times]\n[plank shows",
  );
  expect(file).toBe(`red\n100%\n[secret]\n${"same line\n".repeat(9)}`);
  expect(bodyOf(texts[1])).toBe("[binary or non-UTF-8 data]\nun grand caf\ufffd");
  expect(existsSync(outputFileOf(texts[0]))).toBe(false);
  expect(readdirSync(join(space.home, "jobs"))).toEqual([]);
});

test("the model can read the output file", async () => {
  using space = workspace();
  const read = (result) => call("read", { path: outputFileOf(result), start_line: 9000, max_lines: 1 });
  const { texts } = await play(space, [bash("seq -f 'line %g' 20000"), read], { contextWindow: 8192 });
  expect(texts[0]).not.toContain("line 9000");
  expect(texts[1]).toContain("line 9000");
});

test("a search of the process list by command line does not find the job's keeper", async () => {
  using space = workspace();
  const { texts } = await play(space, [bash("ps -o args= -p $PPID # telltale")]);
  expect(texts[0]).toContain("job-keeper");
  expect(texts[0]).not.toContain("telltale");
});
