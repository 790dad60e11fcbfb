import { expect, test } from "bun:test";
import { inOrder } from "../../src/agent/pipeline.ts";

const wrapper = (stage) => ({ stage, aroundCall: (call, next) => next(call) });

test("wrappers nest by their stages, whatever the order of the features", () => {
  const features = [wrapper("hooks"), { stage: "tasks" }, wrapper("syntax check"), wrapper("loop guard")];
  expect(inOrder(features, "aroundCall").map(({ stage }) => stage)).toEqual([
    "loop guard",
    "syntax check",
    "hooks",
  ]);
});

test.each([undefined, "tasks"])("a wrapper with the stage %p, which has no place, is refused", (stage) => {
  expect(() => inOrder([wrapper(stage)], "aroundCall")).toThrow("no place for the aroundCall");
});
