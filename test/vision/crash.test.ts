import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { tinyProjector } from "../models/tiny-projector.ts";
import { tinyModel } from "../models/tiny.ts";
import { eventually, startJson, workspace } from "../support/plank.ts";
import { tiles } from "./pictures.ts";

test("after a crash with an image in the conversation, the projector is left out", async () => {
  using space = workspace({ "a.png": tiles(64, 64) });
  const files = ["-m", await tinyModel({ kind: "dense" }), "--mmproj", await tinyProjector("gemma3")];
  await using session = startJson(space, [...files, "-t", "1", "-n", "2", "--temp", "0", "--max-steps", "1"]);
  const seen = await session.ask("See @a.png");
  expect(seen.results[0].text).toBe("[a.png: 64x64 pixels]");
  const listed = Bun.spawnSync(["pgrep", "-P", String(session.child.pid), "-f", "engine-process"]);
  const engine = Number.parseInt(listed.stdout.toString());
  // Stopped first, so that the next prompt is certain to be under way when the engine ends.
  process.kill(engine, "SIGSTOP");
  await session.send({ type: "prompt", text: "And this" });
  const logs = () => [...new Bun.Glob("sessions/**/*.jsonl").scanSync({ cwd: space.home, absolute: true })];
  await eventually(() => logs().some((path) => readFileSync(path, "utf8").includes("And this")));
  process.kill(engine, "SIGABRT");
  process.kill(engine, "SIGCONT");
  expect((await session.untilEnd()).notices.join()).toContain("images go as text");
  expect((await session.ask("Still there?")).ends).toEqual(seen.ends);
  expect((await session.ask("See @a.png")).results[0].text).toContain("cannot see images");
});
