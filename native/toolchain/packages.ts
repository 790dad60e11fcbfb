import { join } from "node:path";
import { cached } from "./cache.ts";
import { runCommand } from "./command.ts";

/**
 * Packages of which the build takes only files. They are not dependencies: most are for another
 * platform, and node-llama-cpp would bring its CUDA packages along.
 */
const pins = {
  "node-llama-cpp": {
    version: "3.21.1",
    sha512: "E3N0Ev2Va0wzydvXYFwM9Hvyo07PoWjt8T/9GMc43Cvt8YkV/NU/tYUgEMC1grTPv2o9PRjQi0G3Wb5P/awiMg==",
  },
  "@node-llama-cpp/linux-x64": {
    version: "3.21.1",
    sha512: "Totj6RTDMGo3FoK2yNUaz/oGmZD0olAqTrRluFUWmu0kW2i9TOzHSW0OWCAiGkzRCVX0WsU2CyUQo/W2NYtdPA==",
  },
  "@node-llama-cpp/linux-x64-vulkan": {
    version: "3.21.1",
    sha512: "flEeSzONQ6OIm5bYKLQf4eEnBzcC5WugFbyPUwkCqyyOFZ8pH0H9ulQ7ZNDLSIczeKneMRJornlyY1Hq7d3GDA==",
  },
  "@node-llama-cpp/mac-arm64-metal": {
    version: "3.21.1",
    sha512: "6MIDAZV7DXD9R1+jEXWJkFuolni3GATGE6mmuyFYc6ZmtOh9djAy15df0T0AXK3sCmVKL+fQcOAWZezxx4MvQQ==",
  },
  "@oven/bun-linux-x64": {
    version: "1.5.0",
    sha512: "D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg==",
  },
  "@oven/bun-darwin-aarch64": {
    version: "1.5.0",
    sha512: "4TxAYZCfVYcbjWLSCJQHnSHy6MO+XcVeyntguKYiUZfuYsQAVb3M0urLb4e6GkUosL6r3hfbZUwvjKTiG3uNNQ==",
  },
  "@vscode/ripgrep-linux-x64": {
    version: "1.18.0",
    sha512: "mQ3bVrUpnD2vs7QT0vX90Lt0cnUq467uFtEktIdsJJmW296RoSULRGqWgzG1AKxyBpNDD6l4ZO4qKf6SgyC23Q==",
  },
  "@vscode/ripgrep-darwin-arm64": {
    version: "1.18.0",
    sha512: "r3ktHSvbFycQNF6sl7sNDPocpsI7J+mEzh1IaZFkY0spm3k2Z9t8hPAeOK7+p0l6p6/swkQC14XWX01low+94Q==",
  },
};

export type PinnedPackage = keyof typeof pins;

interface Pin {
  version: string;
  sha512: string;
}

export function packageFolder(name: PinnedPackage): Promise<string> {
  return fetchPackage(name, pins[name]);
}

/** The folder holding the files of a pinned package, fetched once from the configured registry. */
export async function fetchPackage(name: string, pin: Pin): Promise<string> {
  const { version } = pin;
  const folder = await cached(`${name.replace("@", "").replace("/", "-")}-${version}`, async (scratch) => {
    console.error(`Fetching ${name} ${version}`);
    await new Bun.Archive(await download(name, pin)).extract(scratch);
  });
  return join(folder, "package");
}

async function download(name: string, { version, sha512 }: Pin): Promise<Uint8Array> {
  const address = await runCommand(
    [process.execPath, "info", `${name}@${version}`, "dist.tarball"],
    import.meta.dir,
  );
  const response = await fetch(address.trim());
  if (!response.ok) {
    throw new Error(`Fetching ${name} failed with HTTP ${response.status}.`);
  }
  const tarball = await response.bytes();
  if (Bun.SHA512.hash(tarball, "base64") !== sha512) {
    throw new Error(`${name} ${version} does not match its pinned checksum.`);
  }
  return tarball;
}
