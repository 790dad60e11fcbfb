import { existsSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runPlank } from "../support/plank.ts";
import { sha256 } from "./mock-hub.ts";

export const stored = (space, name) => join(space.home, "models/acme/tiny", name);

export const sizeAt = (path) => statSync(path, { throwIfNoEntry: false })?.size;

export const models = (space, hub, args, env = {}) =>
  runPlank(space, ["models", ...args], { env: { ...hub.env, ...env } });

/** Everything in the store but its locks. */
export function storeContents(space) {
  const root = join(space.home, "models");
  const paths = existsSync(root) ? readdirSync(root, { recursive: true }) : [];
  return paths.filter((path) => !path.startsWith(".locks")).sort((left, right) => (left < right ? -1 : 1));
}

/** Lays `files` out as Hugging Face's own tools do, and returns the snapshot's folder. */
export function fillHubCache(cache, files) {
  const repository = join(cache, "models--Acme--Tiny");
  const snapshot = join(repository, "snapshots", "c".repeat(40));
  mkdirSync(join(repository, "blobs"), { recursive: true });
  for (const [name, bytes] of Object.entries(files)) {
    writeFileSync(join(repository, "blobs", sha256(bytes)), bytes);
    mkdirSync(dirname(join(snapshot, name)), { recursive: true });
    symlinkSync(`${"../".repeat(1 + name.split("/").length)}blobs/${sha256(bytes)}`, join(snapshot, name));
  }
  return snapshot;
}
