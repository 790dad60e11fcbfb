// Each shared engine has a socket in plank's home, where neither another user nor a sandboxed command can put one.
import { basename, join } from "node:path";
import { orUndefined } from "../../../core/failure.ts";
import { listFolder } from "../../../platform/paths.ts";
import { tuningVariables } from "../environment.ts";
import { digest, modelIdentity } from "../fit/identity.ts";
import type { EngineOptions, ModelFiles } from "../protocol.ts";

/** macOS has 104 bytes for a socket's path, with its NUL. Linux has 108. */
const MOST_PATH_BYTES = 103;

export function enginesFolder(home: string): string {
  return join(home, "engines");
}

/** The socket's name. Planks share an engine only if all that went into loading it is the same. */
export function engineName(options: EngineOptions): string {
  const { model, draftModel, projector, cache } = options;
  const identify = (files?: Pick<ModelFiles, "files">) => files && orUndefined(() => modelIdentity(files));
  const loading = {
    ...options,
    // The home and the files may be reached by several paths.
    home: undefined,
    // A plank that stays open across an upgrade starts the new executable with its old libraries.
    libraries: [identify({ files: [process.execPath] }), basename(options.libraries)],
    model: [model.name, identify(model)],
    draftModel: identify(draftModel),
    projector: [identify(projector), projector?.mostTokens],
    // Each client has its own of these.
    sampling: undefined,
    thinking: undefined,
    callsInThinking: undefined,
    cache: { ...cache, tipsOnDisk: undefined },
  };
  return `${digest(loading, tuningVariables(), process.getuid?.())}.sock`;
}

/** A killed server's is among them. */
export function listSockets(home: string): string[] {
  return listFolder(enginesFolder(home)).filter((name) => name.endsWith(".sock"));
}

/** The file that a client makes to answer a challenge. */
export function proofPath(home: string, challenge: string): string {
  return join(enginesFolder(home), `${digest(challenge)}.proof`);
}

/** Gives `open` a path that is short enough. It must bind or connect before it returns, as Bun's sockets do. */
export function withSocketPath<Result>(home: string, name: string, open: (path: string) => Result): Result {
  const path = join(enginesFolder(home), name);
  if (Buffer.byteLength(path) <= MOST_PATH_BYTES) {
    return open(path);
  }
  const before = process.cwd();
  process.chdir(enginesFolder(home));
  try {
    return open(name);
  } finally {
    // The folder may have been deleted since plank started in it.
    orUndefined(() => process.chdir(before));
  }
}
