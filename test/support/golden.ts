import { expect } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";

/** Compares with a file under version control, which `UPDATE_GOLDEN=1` rewrites. */
export function expectGolden(path, actual) {
  if (process.env.UPDATE_GOLDEN) {
    writeFileSync(path, actual);
  }
  expect(actual).toBe(readFileSync(path, "utf8"));
}
