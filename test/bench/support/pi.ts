import { join } from "node:path";
import { cached } from "../../../native/toolchain/cache.ts";
import { runCommand } from "../../../native/toolchain/command.ts";

const PI = "@earendil-works/pi-coding-agent";
export const PI_VERSION = "1.10.0";
/** pi needs Node 22 or later. */
const NODE = `node-${process.platform === "darwin" ? "bin-darwin-arm64" : "linux-x64"}`;
const NODE_VERSION = "24.11.1";

/** The command that runs pi, fetched once into the build cache. */
export async function piCommand() {
  const folder = await cached(`pi-${PI_VERSION}-node-${NODE_VERSION}`, async (scratch) => {
    await Bun.write(join(scratch, "package.json"), "{}");
    const packages = [`${PI}@${PI_VERSION}`, `${NODE}@${NODE_VERSION}`];
    await runCommand([process.execPath, "add", "--ignore-scripts", ...packages], scratch);
  });
  const modules = join(folder, "node_modules");
  const { bin } = await Bun.file(join(modules, PI, "package.json")).json();
  return [join(modules, NODE, "bin/node"), join(modules, PI, bin.pi)];
}

/** Points pi, in a scratch home, at a server. Returns its flags and environment. */
export async function configurePi(space, baseUrl, model = {}) {
  const mock = {
    baseUrl,
    api: "openai-completions",
    apiKey: "x",
    models: [{ id: "m", contextWindow: 131072, ...model }],
  };
  await Bun.write(join(space.env.HOME, ".pi/agent/models.json"), JSON.stringify({ providers: { mock } }));
  return {
    args: ["--provider", "mock", "--model", "m"],
    env: { ...space.env, PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" },
  };
}
