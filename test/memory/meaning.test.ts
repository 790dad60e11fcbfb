import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import iconv from "iconv-lite";
import { fileSession } from "../files/session.ts";
import { PROJECT_FILE, textOf } from "./support.ts";

const JAPANESE = ["テストは必ず実行してから報告すること", "本番のデータベースには触らないでください"];
const BULLETS = JAPANESE.map((text) => `- ${text}\n`).join("");

async function shownMemory(session) {
  await session.turn();
  return textOf(session.server.requests.at(-1)).replaceAll(/^- \w{8} (\(\S+\) )?\[project\] /gm, "- ");
}

test("a paragraph and a ban keep their meaning, and a new fact does not join the ban", async () => {
  const file = "# Memory\n\nWe deploy on Mondays.\n\n## Never do these\n\n- force-push to main\n";
  await using session = fileSession({ [PROJECT_FILE]: file });
  await session.command("/remember run the linter");
  await session.command("/new");
  expect(await shownMemory(session)).toContain(
    "- We deploy on Mondays.\n# Never do these\n- force-push to main\n# Other notes\n- run the linter",
  );
  expect(session.space.read(PROJECT_FILE)).toStartWith(`${file}\n# Other notes\n\n- (`);
  expect(await session.command("/memory list")).toContain("# Never do these\n");
});

test("the user and the model are told how many entries are left out", async () => {
  const facts = Array.from(
    { length: 200 },
    (_, index) => `- service ${index} is owned by the team on floor ${index}\n`,
  );
  await using session = fileSession({ [PROJECT_FILE]: facts.join("") });
  const told = await session.command("Hello.");
  const shown = await shownMemory(session);
  const omitted = 200 - shown.match(/^- service/gm).length;
  expect(shown).toContain(`[Left out for lack of room: ${omitted} entries]`);
  expect(told).toContain(`not shown ${omitted} of 200 entries`);
});

test("Japanese entries survive a bad byte, and Shift JIS", async () => {
  await using session = fileSession({
    [PROJECT_FILE]: Buffer.concat([Buffer.from(`${BULLETS}- a`), Buffer.of(0xff)]),
  });
  writeFileSync(join(session.space.home, "MEMORY.md"), iconv.encode(BULLETS, "shift_jis"));
  await session.restart();
  expect(await shownMemory(session)).toContain(`${BULLETS}${BULLETS}- a\ufffd`);
});
