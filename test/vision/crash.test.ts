import { expect, test } from "bun:test";
import { tinyProjector } from "../models/tiny-projector.ts";
import { tinyModel } from "../models/tiny.ts";
import { startJson, workspace } from "../support/plank.ts";
import { promptSuspended } from "../support/shared-engine.ts";
import { tiles } from "./pictures.ts";

test("after a crash with an image in the conversation, the projector is left out", async () => {
  using space = workspace({ "a.png": tiles(64, 64) });
  const files = ["-m", await tinyModel({ kind: "dense" }), "--mmproj", await tinyProjector("gemma3")];
  await using session = startJson(space, [...files, "-t", "1", "-n", "2", "--temp", "0", "--max-steps", "1"]);
  const seen = await session.ask("See @a.png");
  expect(seen.results[0].text).toBe("[a.png: 64x64 pixels]");
  const engine = await promptSuspended(space, [session], "And this");
  process.kill(engine.enginePid, "SIGABRT");
  engine.resume();
  expect((await session.untilEnd()).notices.join()).toContain("images go as text");
  expect((await session.ask("Still there?")).ends).toEqual(seen.ends);
  expect((await session.ask("See @a.png")).results[0].text).toContain("cannot see images");
});
