import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { imageAsText, isImagePath } from "../../core/images.ts";
import { BYTES_PER_TOKEN } from "../../core/text.ts";
import {
  type Tool,
  type ToolContext,
  type ToolOutput,
  declareTool,
  defineTool,
  failedCall,
} from "../../core/tool.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import type { Converter } from "./converter.ts";
import { type Scaled, scaleImage } from "./scale.ts";

const VIEW_IMAGE = declareTool("view_image", { kind: "read", subject: "path", aliases: "read_image" });

const UNSEEN = "The model cannot see images, so it gets only the text that OCR finds in";
const ABOUT_PROJECTOR = "A local model needs its vision projector: --mmproj FILE.";

const loaders = new WeakMap<Host, () => Promise<Converter>>();

export function documentsFeature(host: Host): Feature {
  // The settings are not live, so they are taken now and not at the first conversion.
  loaderFor(host);
  return {
    stage: "images",
    tools: [viewImageTool(host)],
    // `view_image` is not declared in the prefix, so a model learns of it when it tries to read an image.
    async aroundCall(call, next) {
      const output = await next(call);
      const { path } = call.args;
      const readImage = call.tool.spec.name === "read" && typeof path === "string" && isImagePath(path);
      if (!readImage || output.error?.code !== "binary") {
        return output;
      }
      return failedCall(`${path} is an image. Call view_image with ${JSON.stringify({ path })}.`);
    },
  };
}

/** One converter for `read`, images and the web, so that they share a Worker and a cache. It loads on first use. */
export function converterFor(host: Host): Promise<Converter> {
  return loaderFor(host)();
}

function loaderFor(host: Host): () => Promise<Converter> {
  return loaders.getOrInsertComputed(host, ({ home, commandLine, settings }) => {
    const setup = { home, commandLine, settings: { ...settings } };
    let converter: Promise<Converter> | undefined;
    return () => (converter ??= import("./converter.ts").then((module) => new module.Converter(setup)));
  });
}

/** Readers accept a header anywhere in the first kilobyte, but there a text that mentions one is likelier. */
export function isPdf(bytes: Uint8Array, name = ""): boolean {
  const head = Buffer.from(bytes.subarray(0, 1024)).toString("latin1");
  return /\.pdf$/i.test(name) ? head.includes("%PDF-") : head.startsWith("%PDF-");
}

function viewImageTool(host: Host): Tool {
  return defineTool({
    name: VIEW_IMAGE,
    description: "Look at an image file, such as a screenshot or a photo.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "screenshot.png" },
    works: () => host.engines.engine.seesImages !== false,
    effects: ({ path }) => [{ kind: "read", path }],
    run: ({ path }, context) => view(host, path, context),
  });
}

async function view(host: Host, given: string, context: ToolContext): Promise<ToolOutput> {
  const bytes = readEntry(realPath(context.cwd, given), given)?.bytes;
  if (bytes === undefined) {
    throw new Failure(`${given} does not exist. Find it with glob.`);
  }
  const scaled = await scaleImage(bytes, given, host.settings["images.maxTokens"]);
  const { signal, turn } = context;
  const recognize = async () => (await converterFor(host)).recognizeImage(bytes, { signal, emit: turn.emit });
  // Undefined until the model has taken or refused an image, and for a subagent, which may run on another model.
  const sees = turn.subagent === undefined ? host.engines.engine.seesImages : undefined;
  if (sees === false) {
    turn.emit({ type: "notice", level: "warning", text: `${UNSEEN} ${given}. ${ABOUT_PROJECTOR}` });
    const text = await recognize().catch((error: unknown) => {
      throw new Failure(`this model cannot see images, and OCR failed on ${given}: ${describeError(error)}`);
    });
    return { text: `${caption(given, { ...scaled, shown: scaled.original })}\n${imageAsText({ text })}` };
  }
  // OCR needs the full size, which is not stored, so it cannot wait until the model has refused the image.
  const spare = sees ? undefined : await recognize().catch(() => undefined);
  // Text that is kept beside an image passes no cap on results, so it has its own.
  const text = spare?.slice(0, context.resultTokens * BYTES_PER_TOKEN).toWellFormed();
  return { text: caption(given, scaled), images: [{ ...scaled.image, text }] };
}

function caption(given: string, { original, shown }: Scaled): string {
  const scaled = shown.width < original.width || shown.height < original.height;
  const note = scaled ? `, shown at ${shown.width}x${shown.height}` : "";
  return `[${given}: ${original.width}x${original.height} pixels${note}]`;
}
