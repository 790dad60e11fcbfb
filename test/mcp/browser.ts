import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Gives the workspace a `$BROWSER` that follows a sign-in's redirects, as a user who agrees at once would. */
export function installBrowser(space) {
  const path = join(space.root, "browser");
  const visit = "await fetch(process.argv.at(-1), { proxy: false })";
  writeFileSync(path, `#!/bin/sh\nexec "${process.execPath}" -e '${visit}' "$1"\n`);
  chmodSync(path, 0o755);
  space.env.BROWSER = path;
}
