import { readFileSync } from "node:fs";
import { scanJson } from "../agent/arguments/loose-json.ts";
import { findToolSpec } from "../agent/arguments/tool-names.ts";
import type { Feature } from "../agent/feature.ts";
import type { Host } from "../agent/host.ts";
import { loopGuardFeature } from "../agent/loop-guard/loop-guard.ts";
import { recoveryFeature } from "../agent/recovery/recovery.ts";
import { schemaFeature } from "../agent/schema/schema.ts";
import { sparingAnswers } from "../agent/schema/spare.ts";
import { isGuided } from "../agent/small-models.ts";
import { readJsonFile } from "../config/jsonc.ts";
import { Failure, UsageError, describeError } from "../core/failure.ts";
import { type AnswerShape, compileSchema } from "../core/json-schema.ts";
import type { JsonObject } from "../core/json.ts";
import { engineSettings } from "../engine/settings.ts";
import { type ThinkingDial, thinkingFeature } from "../features/models/thinking.ts";

/** The order matters: the guard must see the text that the schema hides, and judge a reply that it cut. */
export async function wireRecovery(host: Host): Promise<Feature[]> {
  const { settings } = host;
  const runsCallsInThinking = () => settings["engine.thinkingToolCalls"];
  const shape = await readShape(host.commandLine.value("schema"));
  const recovery = recoveryFeature({ scanJson, findToolSpec, runsCallsInThinking });
  return [
    ...(shape ? [schemaFeature({ ...shape, mostRetries: settings["agent.schemaRetries"] })] : []),
    loopGuardFeature(
      () => settings["agent.loopGuard"],
      (turn) => turn.subagent === undefined && isGuided(host),
    ),
    sparingAnswers(recovery, ({ subagent }) => (subagent ? subagent.answerShape : shape)),
    thinkingFeature(thinkingDial(host)),
  ];
}

async function readShape(source: string | undefined): Promise<AnswerShape | undefined> {
  if (source === undefined) {
    return undefined;
  }
  const schema = readSchema(source);
  return { schema, validate: await compileSchema(schema, source) };
}

function readSchema(path: string): JsonObject {
  try {
    const schema = readJsonFile(path);
    // A missing or blank file reads as empty, and an empty schema would let any answer through.
    if (Object.keys(schema).length === 0 && !readFileSync(path).includes("{")) {
      throw new Failure(`${path} is empty.`);
    }
    return schema;
  } catch (error) {
    throw new UsageError(`--schema: ${describeError(error)}`);
  }
}

function thinkingDial({ settings, origins }: Host): ThinkingDial {
  return {
    get: () => settings["engine.think"],
    set(typed) {
      const effort = engineSettings["engine.think"].schema.safeParse(typed);
      if (effort.success) {
        settings["engine.think"] = effort.data;
        origins["engine.think"] = "/think";
      }
      return effort.success;
    },
  };
}
