import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";

const TESTS = join(import.meta.dir, "..");

/** What macOS lacks, or spells another way. */
const LINUX_ONLY =
  /\/proc\/\S|\/dev\/(shm|full)\b|LD_PRELOAD|\b(prlimit|unshare|taskset|strace|nproc|setfattr|sed -i [^'"]|stat -c)\b|\bseq \d{7}/;
const ASKS_FIRST = /process\.platform|Bun\.which\(|\bon(Linux|Mac)\b/;

function unsaidAssumption(source) {
  const code = source.replaceAll(/^\s*(\/\/|\/?\*).*/gm, "");
  return ASKS_FIRST.test(code) ? undefined : LINUX_ONLY.exec(code)?.[0];
}

test.each([
  ['read("/proc/self/maps")', "/proc/s"],
  ['bash("stat -c %a file")', "stat -c"],
  ['test.if(process.platform === "linux")("a", () => read("/proc/self/maps"))', undefined],
  ["// As in /proc/1/stat.", undefined],
])("in %s the unsaid assumption is %p", (source, found) => {
  expect(unsaidAssumption(source)).toBe(found);
});

test("a test file that uses what only Linux has asks for the platform or the program first", () => {
  const found = [...new Bun.Glob("**/*.test.ts").scanSync(TESTS)]
    .map((file) => [file, unsaidAssumption(readFileSync(join(TESTS, file), "utf8"))])
    .filter(([, assumption]) => assumption !== undefined);
  expect(found).toEqual([]);
});
