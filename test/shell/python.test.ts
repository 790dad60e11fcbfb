import { expect, test } from "bun:test";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { bash, bodyOf, play } from "./support.ts";

const python = (script, more = {}) => call("run_python", { script, ...more });

test.if(Bun.which("python3") !== null)(
  "a script gets its input, folder, modules, timeout and output limit",
  async () => {
    using space = workspace({ "sub/local.py": "NAME = 'imported'\n" });
    const { texts } = await play(space, [
      python("import sys\nprint(sum(map(int, sys.stdin)), '$HOME `x`')", {
        input_command: "seq 3; echo '4' # note",
      }),
      python(
        "import local, os, sys\nprint(local.NAME, os.listdir('.').count('local.py'), repr(sys.stdin.read()))",
        { cwd: "sub" },
      ),
      python("1 / 0"),
      python("import time\ntime.sleep(600)", { timeout: 0.2 }),
      python("for n in range(9000): print(n)", { max_output_bytes: 300 }),
    ]);
    expect(texts.slice(0, 2).map(bodyOf)).toEqual(["10 $HOME `x`", "imported 1 ''"]);
    expect(texts[2]).toMatch(/exit_status=1 [^]*1 \/ 0[^]*ZeroDivisionError/);
    expect(texts[3]).toContain("Timed out after 0.2 s");
    expect(bodyOf(texts[4])).toMatch(/^0\n[^]{100,290}\n8999$/);
  },
);

test("bad input is refused with the reason", async () => {
  using space = workspace();
  const { texts } = await play(space, [
    python("#".repeat(17_000)),
    python("pass", { cwd: "missing" }),
    bash("cat 'a b' | python3 - <<EOF\nprint(1)\nEOF"),
    bash("echo 'x | python3 - <<EOF'"),
  ]);
  expect(texts[0]).toContain("at most 16 KiB");
  expect(texts[1]).toBe(`Tool error: cwd is not a folder: ${space.cwd}/missing`);
  expect(texts[2]).toMatch(/^Tool error: .*run_python/);
  expect(bodyOf(texts[3])).toBe("x | python3 - <<EOF");
});

test("without python3, the model is told to use bash", async () => {
  using space = workspace();
  const { texts } = await play(space, [python("pass")], { env: { PATH: space.cwd } });
  expect(texts[0]).toBe("Tool error: python3 is not on the PATH. Use bash instead.");
});
