import { join } from "node:path";
import { packageFolder } from "../toolchain/packages.ts";
import type { Target } from "../toolchain/target.ts";

export default async function ripgrep(target: Target): Promise<string[]> {
  return [join(await packageFolder(`@vscode/ripgrep-${target}`), "bin", "rg")];
}
