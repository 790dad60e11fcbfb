import { inOrder } from "../../agent/pipeline.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host, Sessions } from "../../agent/host.ts";
import type { CommandLine } from "../../config/configured.ts";
import type { Prefix } from "../../core/conversation.ts";
import { EXIT, UsageError } from "../../core/failure.ts";
import { flatLine } from "../../core/text.ts";
import { findProjectRoot, openHome } from "../../platform/home.ts";
import { realPath } from "../../platform/paths.ts";
import { SessionKeeper } from "../../session/keeper.ts";
import { memoryConversation } from "../../session/memory.ts";
import type { Session } from "../../session/session.ts";
import { targetOf } from "../models/feature.ts";
import { MODEL_STATE } from "../models/model-switch.ts";
import { formatTarget, readTarget } from "../models/target.ts";
import { recap, sessionCommands } from "./commands.ts";
import { formatListing } from "./listing.ts";

const NO_PREFIX: Prefix = { system: "", tools: [], project: "" };

export async function wireSessions(host: Host, freshPrefix: () => Prefix): Promise<Sessions> {
  const { home, projectRoot: project, commandLine, emit } = host;
  let stage: "none" | "opening" | "open" = "none";
  const guardedPrefix = () => {
    stage = stage === "none" ? "opening" : stage;
    try {
      return freshPrefix();
    } finally {
      stage = "open";
    }
  };
  const store = { home, project, saving: !commandLine.has("no-session"), freshPrefix: guardedPrefix, emit };
  const keeper = new SessionKeeper(store, (session) => {
    stage = "open";
    announceResumed(host, session);
    if (host.engines.info !== undefined) {
      pointToOwnModel(host, session);
    }
  });
  await resumeAsAsked(host, keeper);
  // Building a prefix can consult the policy, which reads the session's state. The first session has none yet.
  const current = () => (stage === "opening" ? memoryConversation(NO_PREFIX) : keeper.current());
  return { current, features: [sessionsFeature(host, keeper)] };
}

export async function runSessionsCommand({ words }: CommandLine): Promise<number> {
  if (words.length > 1) {
    throw new UsageError("plank sessions takes no arguments. To resume one, use --resume ID.");
  }
  const { listSessions } = await import("../../session/catalog.ts");
  const project = findProjectRoot(realPath(process.cwd(), "."));
  process.stdout.write(`${formatListing([...listSessions(openHome(), project)])}\n`);
  return EXIT.done;
}

async function resumeAsAsked({ commandLine, emit }: Host, keeper: SessionKeeper): Promise<void> {
  const id = commandLine.value("resume");
  if (id !== undefined && commandLine.has("continue")) {
    throw new UsageError("Give either --continue or --resume, not both.");
  }
  if (id !== undefined) {
    await keeper.resume(id);
  } else if (commandLine.has("continue")) {
    const [latest] = await keeper.list();
    if (latest === undefined) {
      emit({ type: "notice", text: "This project has no session to continue, so this is a new one." });
    } else {
      await keeper.resume(latest.id);
    }
  }
}

function announceResumed({ commandLine, emit, person }: Host, session: Session): void {
  emit({ type: "notice", text: recap(session, person) });
  const system = commandLine.value("system")?.trim();
  if (system !== undefined && !`${session.prefix().system}\n`.startsWith(`${system}\n`)) {
    const text =
      "-sys is ignored: a resumed session keeps the instructions that it began with. /new uses it.";
    emit({ type: "notice", level: "warning", text });
  }
}

/** `/resume` keeps the model that is loaded, since changing it can take minutes. */
function pointToOwnModel(host: Host, session: Session): void {
  const noted = readTarget(session.state(MODEL_STATE));
  const own = noted === undefined ? "" : flatLine(formatTarget(noted));
  if (own !== "" && own !== formatTarget(targetOf(host))) {
    host.emit({ type: "notice", text: `This session ran on another model. To go back to it: /model ${own}` });
  }
}

function sessionsFeature(host: Host, keeper: SessionKeeper): Feature {
  const { person, cwd, emit } = host;
  return {
    commands: sessionCommands({
      keeper,
      person,
      cwd,
      async afterRollback(abandoned) {
        for (const feature of inOrder(host.agent.features, "afterRollback")) {
          await feature.afterRollback?.(abandoned);
        }
      },
    }),
    observe(event) {
      if (event.type === "end") {
        keeper.sync();
      }
    },
    async close() {
      const { id, journal, started } = keeper.current();
      await keeper.close();
      if (person.present && started && journal?.failing === false) {
        emit({ type: "notice", text: `To go on later: plank --resume ${id}` });
      }
    },
  };
}
