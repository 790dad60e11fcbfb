import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { describeError } from "../../src/core/failure.ts";
import { installation, layOut } from "./layout.ts";
import { ROOT, fullNotices } from "./notices.ts";

// Some shells pass `PREFIX=~/tools` on with its tilde.
const prefix = resolve((process.env.PREFIX || "~/.local").replace(/^~(?=\/|$)/, () => homedir()));
const destination = join(process.env.DESTDIR ?? "", prefix);

try {
  layOut(destination, installation(join(ROOT, "dist/plank"), await fullNotices()));
} catch (error) {
  console.error(`Cannot install into ${destination}: ${describeError(error)}`);
  process.exit(1);
}
console.log(`Installed ${join(destination, "bin/plank")}`);
if (!process.env.PATH?.split(delimiter).includes(join(prefix, "bin"))) {
  console.log(`Add ${join(prefix, "bin")} to your PATH.`);
}
