import { expect, test } from "bun:test";
import { resolve } from "node:path";
import * as fc from "fast-check";
import { parseCommandLine } from "../../src/app/command-line.ts";
import { flags } from "../../src/app/flags.ts";

test.each([
  [["-c", "32k"], { "engine.ctx": 32_768 }],
  [["--ctx=8192", "-c", "4096"], { "engine.ctx": 4096 }],
  [["--think", "--nothink"], { "engine.think": "off" }],
  [["--nothink", "--think"], { "engine.think": "medium" }],
  [["--no-speculate", "--temp", "0"], { "engine.speculate": false, "sampling.temperature": 0 }],
  [["-m", "a.gguf"], { "engine.model": resolve("a.gguf"), "provider.name": undefined }],
  [["-m", "hf:owner/repo:Q4"], { "engine.model": "hf:owner/repo:Q4", "provider.name": undefined }],
  [["--", "--think"], {}],
])("%j sets %j", (argv, settings) => {
  expect(parseCommandLine(argv).settings).toStrictEqual(settings);
});

test.each([
  [["--contine"], "Unknown flag --contine. Did you mean --continue?"],
  [["-z"], "Unknown flag -z. See --help."],
  [["--prompt"], "--prompt needs a value: TEXT."],
  [["--wait=yes"], "--wait takes no value."],
  [["-t", "many"], '--threads is "many", expected'],
  [["--temp", ""], '--temp is "", expected'],
  [["-m", "a.gguf", "--provider", "openai"], "use --model"],
])("%j is refused", (argv, message) => {
  expect(() => parseCommandLine(argv)).toThrow(message);
});

test("any text is a value as it stands, and never a flag", async () => {
  const awkward = fc.constantFrom("", "-", "--", "--help", "007", "1e3", "false", ":", "a=b", "a\nb");
  const text = fc.oneof(awkward, fc.string({ unit: "grapheme" }));
  const property = fc.property(text, fc.boolean(), (value, attached) => {
    const parsed = parseCommandLine(attached ? [`--prompt=${value}`, "word"] : ["-p", value, "word"]);
    expect([parsed.value("prompt"), parsed.words, parsed.has("help")]).toEqual([value, ["word"], false]);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  [["--resume"], "", false],
  [["--resume", "--plan"], "", true],
  [["--resume", "abc", "--plan"], "abc", true],
  [["--resume=abc"], "abc", false],
])("%j resumes %j", (argv, id, plan) => {
  const parsed = parseCommandLine(argv);
  expect([parsed.value("resume"), parsed.has("plan"), parsed.words]).toEqual([id, plan, []]);
});

test("each switch sets itself alone, and takes no word", () => {
  const names = flags.map((flag) => flag.names.at(-1).replace(/^-+/, ""));
  for (const [index, flag] of flags.entries()) {
    for (const spelling of flag.value === undefined ? flag.names : []) {
      const parsed = parseCommandLine([spelling, "word"]);
      expect([names.filter((name) => parsed.has(name)), parsed.words]).toEqual([[names[index]], ["word"]]);
    }
  }
});
