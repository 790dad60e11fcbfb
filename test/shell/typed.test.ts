import { expect, test } from "bun:test";
import { runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { until } from "./support.ts";

test("! is shown and recorded with secrets masked, and !! is only shown", async () => {
  using space = workspace({ shared: "API_KEY=abcd1234efgh", hidden: "private words\n" });
  using server = scriptedServer([call("bash_status", { job: 2 }), call("bash_status"), "ok"]);
  const run = await runJson(space, server.args, ["!cat shared; exit 2", "!! cat hidden", "!", "hello"]);
  expect(run.text).toBe("API_KEY=abcd1234efgh\nprivate words\nok");
  expect(run.notices).toContain("Exit status 2.");
  expect(run.ends).toEqual(["done", "done", "error", "done"]);
  const sent = JSON.stringify(server.requests.at(-1).messages);
  expect(sent).toMatch(
    /The user ran this command:\\ncat shared; exit 2\\n.*exit_status=2 .*API_KEY=\[secret\]/,
  );
  expect(sent).not.toMatch(/abcd1234efgh|cat hidden|private words/);
});

test("output is shown as it comes, before its line ends", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: `!printf '\\033[1mworking'; ${until("go")}; echo ' done'` });
  expect((await plank.until((event) => event.type === "text")).text).toBe("working");
  space.write("go", "");
  expect((await plank.untilEnd()).text).toBe(" done\n");
});
