import { Failure, describeError } from "../../../core/failure.ts";
import { type Profile, recogniseProfile } from "../../../core/profiles.ts";
import { digest } from "../fit/identity.ts";
import { ChatLayer } from "../native/chat-layer.ts";
import type { Model } from "../native/model.ts";
import { Dialect } from "./dialect.ts";
import { Framer } from "./framer.ts";
import { type Inserts, PromptTokenizer } from "./tokenizer.ts";

export interface Chat {
  profile: Profile | undefined;
  layer: ChatLayer;
  dialect: Dialect;
  tokenizer: PromptTokenizer;
  framer: Framer;
}

/** Ordinary tokens that are read to tell one vocabulary from another. */
const SAMPLED_PIECES = 512;

/** Everything that turns a conversation into tokens and back, for one model and template. */
export function openChat(
  model: Model,
  template: string | undefined,
  inserts?: Inserts,
  fileName?: string,
): Chat {
  try {
    const layer = new ChatLayer(model, template);
    const profile = profileFor(model.facts.metadata, layer.source, fileName);
    const dialect = new Dialect(layer, profile);
    const tokenizer = new PromptTokenizer(model, layer.source, inserts);
    const framer = new Framer(traceKey(model, layer), dialect, tokenizer, model.facts.openingTokens);
    return { profile, layer, dialect, tokenizer, framer };
  } catch (error) {
    throw templateFailure(error);
  }
}

/** A file can be renamed, so what it says of itself comes first. */
function profileFor(metadata: Record<string, string>, template: string, fileName: string | undefined) {
  const names = ["name", "basename", "base_model.0.name"].map((key) => metadata[`general.${key}`]);
  return recogniseProfile({
    names: [...names, fileName],
    architecture: metadata["general.architecture"],
    template,
  });
}

export function templateFailure(error: unknown): Failure {
  const reason = describeError(error).slice(0, 300);
  return new Failure(`The chat template failed: ${reason}. Another can be given with --chat-template.`);
}

/** Another quantization of a model has the same key, so it replays the same traces. */
function traceKey(model: Model, layer: ChatLayer): string {
  const { vocabularySize, specialTokens } = model.facts;
  const pieces = Array.from({ length: SAMPLED_PIECES }, (_, index) => {
    return model.piece(Math.floor((index * vocabularySize) / SAMPLED_PIECES)).toHex();
  });
  return digest(
    vocabularySize,
    specialTokens.map(({ id, text }) => [id, text]),
    pieces,
    layer.source,
  );
}
