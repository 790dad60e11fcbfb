import type { Feature } from "../agent/feature.ts";
import { type CommandLine, type Configured, type Place, configure } from "../config/configured.ts";
import type { Connect } from "../core/driver.ts";
import type { Emit } from "../core/events.ts";
import { findProjectRoot, openHome, realPath } from "../platform/paths.ts";
import { loadOuterFolders } from "../platform/worktree-folders.ts";
import { distrustWritableFolders } from "../safety/sandbox/command-sandbox.ts";
import { assemble } from "./assemble.ts";
import { withFlag } from "./command-line.ts";
import { AgentDriver } from "./driver.ts";

export function connector(commandLine: CommandLine): Connect {
  return async (connection) => {
    const features: Feature[] = [];
    const emit: Emit = (event) => {
      for (const feature of features) {
        feature.observe?.(event);
      }
      connection.emit(event);
    };
    const cwd = realPath(process.cwd(), connection.cwd ?? ".");
    const { person, mcpServers } = connection;
    const start = { commandLine, home: openHome(), cwd, projectRoot: findProjectRoot(cwd), emit, person };
    loadOuterFolders(start.home);
    distrustWritableFolders(start);
    const place = await settlePlace(await settleSession({ ...start, mcpServers }));
    const wakeUps = new EventTarget();
    const wake = () => void wakeUps.dispatchEvent(new Event("wake"));
    const configured = await configure(place);
    await settleModel(configured);
    return new AgentDriver(await assemble(configured, features, wake), wakeUps);
  };
}

/** A bare `--resume` gets its id before anything else, since the session decides the folder and the model. */
async function settleSession(place: Place): Promise<Place> {
  const { commandLine } = place;
  if (!commandLine.has("resume") || commandLine.value("resume") !== "") {
    return place;
  }
  const id = await (await import("../features/sessions/listing.ts")).chooseAtStart(place);
  return { ...place, commandLine: withFlag(commandLine, "resume", id) };
}

async function settlePlace(place: Place): Promise<Place> {
  if (!["worktree", "worktree-pr", "resume", "continue"].some((flag) => place.commandLine.has(flag))) {
    return place;
  }
  const { startInWorktree } = await import("../features/worktrees/start.ts");
  return startInWorktree(place);
}

async function settleModel(configured: Configured): Promise<void> {
  const { commandLine, settings, person } = configured;
  if (commandLine.value("resume") !== undefined || commandLine.has("continue")) {
    await (await import("../features/models/session-model.ts")).restoreModel(configured);
  }
  const isUnset = settings["provider.name"] === undefined && settings["engine.model"] === undefined;
  // An editor, which runs `plank acp`, cannot show a question until its session exists.
  if (isUnset && person.present && commandLine.words.length === 0) {
    await (await import("../features/models/first-model.ts")).askFirst(configured);
  }
}
