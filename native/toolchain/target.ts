export type Target = "linux-x64" | "darwin-arm64";

export function hostTarget(): Target {
  const name = `${process.platform}-${process.arch}`;
  if (name !== "linux-x64" && name !== "darwin-arm64") {
    throw new Error(`plank builds on Linux x64 and macOS arm64; this is ${name}.`);
  }
  return name;
}
