import type { Image, Message } from "../../../core/conversation.ts";
import { Failure, describeError } from "../../../core/failure.ts";
import { imageAsText, imagesOf } from "../../../core/images.ts";
import { digest, modelIdentity } from "../fit/identity.ts";
import type { Placed } from "../fit/load.ts";
import type { Rows } from "../native/model.ts";
import type { EngineOptions, Job } from "../protocol.ts";
import { openingCell, opensRun, runOfCells } from "./cells.ts";
import { Projector, type ProjectorOptions } from "./projector.ts";

/** Each chunk of an image, as it stands in a token list. */
type Layout = number[][];

/**
 * Puts images into prompts. A message's text gets a mark for each of its images, which survives the
 * template and is tokenized as the image's cells. The projector is loaded only once an image has to be read.
 */
export class Vision {
  readonly markPattern: RegExp;
  readonly #nonce = `y${crypto.randomUUID().replaceAll("-", "")}`;
  readonly #placed: Placed;
  readonly #identity: string;
  /** Undefined for a model that cannot see. */
  #options: ProjectorOptions | undefined;
  #projector: Projector | undefined;
  /** Those of the present request, by a key that names their content and the projector. */
  #images = new Map<string, Image>();
  readonly #layouts = new Map<string, Layout | undefined>();
  #warn: (text: string) => void = () => {};

  constructor(placed: Placed, { libraries, projector }: EngineOptions) {
    this.markPattern = new RegExp(`(${this.#nonce}[0-9a-f]{16})`);
    this.#placed = placed;
    this.#identity = digest(projector && [modelIdentity(projector), projector.mostTokens]);
    this.#options = projector && { ...projector, libraries, onGpu: placed.onGpu };
  }

  /** The messages as the framer should see them. It must run before a request is framed, and before its images are read. */
  prepare(messages: readonly Message[], emit: Job["emit"]): Message[] {
    const keys = new Map(messages.flatMap(imagesOf).map((image) => [image, this.#keyOf(image)]));
    this.#warn = (text) => emit({ type: "notice", level: "warning", text });
    this.#images = new Map([...keys].map(([image, key]) => [key, image]));
    const traced = new Set(messages.flatMap(openingsIn));
    const readable = new Map<number, string>();
    for (const key of this.#images.keys()) {
      if (this.#options !== undefined && (traced.has(openingCell(key)) || this.#layoutOf(key))) {
        readable.set(openingCell(key), key);
      }
    }
    const show = (image: Image) => {
      const key = keys.get(image) ?? "";
      return readable.has(openingCell(key)) ? this.#nonce + key : imageAsText(image);
    };
    return messages.map((message) => {
      if (message.type !== "assistant") {
        return { ...message, text: [message.text, ...imagesOf(message).map(show)].join("\n") };
      }
      // Cells that were made by another projector could not be read again, so that reply is framed afresh.
      return openingsIn(message).every((cell) => readable.has(cell))
        ? message
        : { ...message, trace: undefined };
    });
  }

  tokensOf(mark: string): number[] {
    return this.#layoutOf(mark.slice(this.#nonce.length))?.flat() ?? [];
  }

  /** Feeds the model the embeddings that a run of cells stands for. False if `cancel` was raised first. */
  decode(rows: Rows, cancel: Int32Array | undefined): boolean {
    const run = rows.tokens;
    for (const key of [...this.#images.keys()].filter((each) => openingCell(each) === run[0])) {
      const chunk = this.#layOut(key)?.findIndex((tokens) => Bun.deepEquals(tokens, run)) ?? -1;
      if (chunk >= 0 && this.#projector !== undefined) {
        return this.#decodeChunk(this.#projector, chunk, rows, cancel);
      }
    }
    throw this.#giveUp("an earlier image could not be read again");
  }

  free(): void {
    this.#projector?.free();
    this.#projector = undefined;
  }

  #decodeChunk(projector: Projector, chunk: number, rows: Rows, cancel: Int32Array | undefined) {
    try {
      return projector.decode(chunk, rows, cancel);
    } catch (error) {
      throw this.#giveUp(describeError(error));
    }
  }

  /** The image stays in the conversation, so every later prompt would fail in the same way. */
  #giveUp(reason: string): Failure {
    this.#options = undefined;
    this.free();
    return new Failure(`The vision projector failed: ${reason}. From the next prompt on, images go as text.`);
  }

  #keyOf(image: Image): string {
    return digest(this.#identity, image.base64);
  }

  #layoutOf(key: string): Layout | undefined {
    if (!this.#layouts.has(key)) {
      this.#layouts.set(key, this.#layOut(key));
    }
    return this.#layouts.get(key);
  }

  #layOut(key: string): Layout | undefined {
    const file = Buffer.from(this.#images.get(key)?.base64 ?? "", "base64");
    try {
      return this.#load()
        ?.layOut(file)
        .map((chunk, index) => ("tokens" in chunk ? chunk.tokens : runOfCells(key, index, chunk)));
    } catch (error) {
      this.#warn(`An image goes to the model as text: ${describeError(error)}.`);
      return undefined;
    }
  }

  #load(): Projector | undefined {
    const options = this.#options;
    try {
      if (options !== undefined && !this.#placed.projectorFits) {
        throw new Error("it does not fit in memory beside the model");
      }
      this.#projector ??= options && new Projector(this.#placed.model, options);
    } catch (error) {
      this.#options = undefined;
      this.#warn(`Images go to the model as text. Cannot load ${options?.path}: ${describeError(error)}`);
    }
    return this.#projector;
  }
}

function openingsIn(message: Message): number[] {
  return message.type === "assistant" ? (message.trace?.framed.filter(opensRun) ?? []) : [];
}
