import { expect, test } from "bun:test";
import { runChecks } from "../../src/features/doctor/doctor.ts";
import { engineChecks } from "../../src/features/doctor/engine-checks.ts";
import { toolChecks } from "../../src/features/doctor/tool-checks.ts";
import { workspace } from "../support/plank.ts";

const results = (checks, signal = new AbortController().signal) =>
  Array.fromAsync(runChecks(checks, 60, signal));

test.each([
  ["decoding", ["ok", "ok", "ok", "ok", "FAIL", "skip"]],
  ["state", ["ok", "ok", "ok", "ok", "ok", "FAIL"]],
])("a fault in one GPU's %s names the device and leaves the CPU's checks alone", async (kind, verdicts) => {
  const gpus = ["GPU0", "GPU1"].map((name) => ({ name, description: "card", totalBytes: 8e9 }));
  const selfTest = async ({ trial }) => {
    if (trial?.kind === kind && trial.gpu === "GPU1") {
      throw new Error("The engine crashed.");
    }
    return { gpus, cores: 4 };
  };
  const found = await results(
    engineChecks({ home: "/home", settings: { "engine.backend": "auto" } }, selfTest),
  );
  expect(found.map(({ verdict }) => verdict)).toEqual(verdicts);
  expect(found[3].detail).toBe("GPU0: card, 8.0 GB\nGPU1: card, 8.0 GB");
  const failure = found.find(({ verdict }) => verdict === "FAIL");
  expect(failure.detail).toBe("GPU1: The engine crashed.");
  expect(failure.check.remedy).toContain("--backend cpu");
});

test.each([
  ["confines nothing", (argv) => argv, ["ok", "FAIL"]],
  ["refuses everything", (argv) => [...argv.slice(0, -1), "/dev/null/file"], ["FAIL", "ok"]],
  ["starts nothing", () => ["/bin/sh", "-c", "exit 1"], ["FAIL", "FAIL"]],
])("a sandbox that %s is caught", async (_name, wrap, verdicts) => {
  using space = workspace();
  const backend = { name: "Test", remedy: "", wrap: (_boundary, _network, argv) => wrap(argv) };
  const writes = toolChecks(space.home, backend).filter(({ name }) => name.endsWith("write"));
  expect((await results(writes)).map(({ verdict }) => verdict)).toEqual(verdicts);
});

test("an interrupt stops the running check, and the rest never start", async () => {
  const interrupt = new AbortController();
  const seen = [];
  const hanging = (signal) =>
    new Promise((resolve) => {
      signal.addEventListener("abort", () => resolve(String(seen.push("stopped"))));
      interrupt.abort(new Error("interrupted"));
    });
  const checks = [{ run: hanging }, { run: async () => String(seen.push("second")) }];
  await expect(results(checks, interrupt.signal)).rejects.toThrow("interrupted");
  expect(seen).toEqual(["stopped"]);
});
