import { expect, test } from "bun:test";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { admitting, play, serve, site, visit } from "./site.ts";

const together = (...replies) => ({ calls: replies.flatMap(({ calls }) => calls) });

test("pages are fetched side by side, and more continues the one that was asked for last", async () => {
  const secondServed = Promise.withResolvers();
  using server = site({
    "/first": () => secondServed.promise.then(serve("first\n".repeat(200), "text/plain")),
    "/second": () => {
      setTimeout(() => secondServed.resolve(), 200);
      return serve("second\n".repeat(200), "text/plain")();
    },
  });
  const batch = together(
    ...["first", "second"].map((name) => visit(`${server.url}/${name}`, { max_length: 300 })),
  );
  const { texts } = await play(admitting(server, { "web.timeoutSec": 30 }), [batch, call("more")]);
  expect(texts.map((text) => /^(first|second)$/m.exec(text)?.[0])).toEqual(["first", "second", "second"]);
});

test.each([
  ["yes", 2],
  ["no", 0],
])("one %s answers for a whole batch", async (answer, fetched) => {
  using server = site({ "/": serve("the page", "text/plain") });
  using space = workspace();
  using model = scriptedServer([together(visit(`${server.url}/?a`), visit(`${server.url}/?b`)), "All over."]);
  space.settings({ web: { allowHosts: [server.host] } });
  await using terminal = startTerminal(space, model.args);
  await terminal.send("go");
  await terminal.see("Let the model use the web");
  await (answer === "no" ? terminal.decline() : terminal.answer(answer));
  await terminal.see("All over.");
  expect(server.seen).toHaveLength(fetched);
});
