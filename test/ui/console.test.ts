import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { eventually, executable, spawnPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

test("the script in the docs holds two turns", async () => {
  using space = workspace();
  using server = scriptedServer([{ thinking: "+DWARFSTAR_WAITING\n", text: "7" }, "14"]);
  const page = readFileSync(join(import.meta.dir, "../../docs/scripting.md"), "utf8");
  space.write("talk.sh", /```sh\n(#!\/bin\/sh[^]*?)```/.exec(page)[1]);
  const env = { ...space.env, PATH: `${dirname(executable)}:${space.env.PATH}` };
  const child = Bun.spawn(["sh", "talk.sh", ...server.args], { cwd: space.cwd, env, stderr: "ignore" });
  expect(await child.stdout.text()).toBe("7\n14\n");
  expect(await child.exited).toBe(0);
  expect(server.requests[1].messages.slice(-2)).toMatchObject([
    { content: "7" },
    { content: "Now double it." },
  ]);
});

test("a burst of lines is one prompt, and a finished job is announced before its turn", async () => {
  using space = workspace();
  space.settings({ tools: { bashNotify: true } });
  const job = call("bash", { command: "until [ -e go ]; do sleep 0.05; done", background: true });
  using server = scriptedServer([job, "started", "it ended"]);
  const flags = [...server.args, "--ui", "console", "--no-sandbox", "--approve", "yolo"];
  const child = spawnPlank(space, flags, { stdin: "pipe" });
  const markers = [];
  const write = (text) => void markers.push(...(text.match(/^\+.*/gm) ?? []));
  const reading = child.stderr.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  await child.stdin.write("one\ntwo\n");
  await child.stdin.flush();
  await eventually(() => markers.length === 2);
  space.write("go", "");
  await eventually(() => markers.length === 4);
  await child.stdin.end();
  await reading;
  expect(markers.map((marker) => marker.replace("+DWARFSTAR_", ""))).toEqual([
    "WAITING",
    "WAITING",
    "JOBS_FINISHED 1",
    "WAITING",
  ]);
  expect(await child.stdout.text()).toBe("started\nit ended\n");
  expect(server.requests[0].messages.at(-1).content).toEndWith("one\ntwo");
});
