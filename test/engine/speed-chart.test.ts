import { expect, test } from "bun:test";
import { brailleChart } from "../../src/features/models/speed.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, workspace } from "../support/plank.ts";

test("a chart rises from zero to its largest value, with the newest at the right", () => {
  expect(brailleChart([0, 0, 10, 10], 3, 2)).toEqual(["⠀⠀⡏", "⠀⣀⡇"]);
});

test("/toks shows generation and prefill side by side", async () => {
  using space = workspace();
  const args = ["-m", await tinyModel({ kind: "dense" }), "-t", "1", "-n", "8", "--temp", "0", "--no-tools"];
  const { text } = await runJson(space, args, ["/toks", "Hello", "/toks"]);
  expect(text).toMatch(/^generation, tokens\/s +prefill, tokens\/s\n[^]*no samples yet +no samples yet/);
  expect(text).toMatch(/now [\d.]+ +avg [\d.]+ +now [\d.]+ +avg [\d.]+\nmin .* min .*\n$/);
});
