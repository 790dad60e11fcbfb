import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { guardedSpace, play } from "../safety/support.ts";
import { call } from "../support/scripted-server.ts";

test.if(Bun.which("python3") !== null)(
  "a script and its input are confined, and a typed command is not",
  async () => {
    using space = guardedSpace();
    space.sandbox({ excludedCommands: ["touch *"] });
    const script = `open(${JSON.stringify(`${space.outside}/script`)}, "w")`;
    const { texts } = await play(space, [
      call("run_python", { script }),
      call("run_python", { script, input_command: `touch ${space.outside}/input` }),
      `!!echo > ${space.outside}/typed`,
    ]);
    expect(texts[0]).toContain(`The sandbox does not let commands write to ${space.outside}/script`);
    expect(readdirSync(space.outside)).toEqual(["typed"]);
  },
);
