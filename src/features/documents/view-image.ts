import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import { imageAsText } from "../../core/images.ts";
import { type Tool, type ToolContext, type ToolOutput, declareTool, defineTool } from "../../core/tool.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { type Scaled, scaleImage } from "./scale.ts";

const VIEW_IMAGE = declareTool("view_image", { kind: "read", subject: "path", aliases: "read_image" });

/** Text that is kept beside an image passes no cap on results, so it has its own. */
const CHARACTERS_PER_TOKEN = 3;

const UNSEEN = "The model cannot see images, so it gets only the text that OCR finds in";
const ABOUT_PROJECTOR = "A local model needs its vision projector: --mmproj FILE.";

export interface ImageParts {
  mostTokens(): number;
  /** Whether the model that made this call, or else the main one, sees images. Undefined until it has taken or refused one. */
  sees(context?: ToolContext): boolean | undefined;
  recognize(bytes: Uint8Array, context: ToolContext): Promise<string>;
}

export function viewImageTool(parts: ImageParts): Tool {
  return defineTool({
    name: VIEW_IMAGE,
    description: "Look at an image file, such as a screenshot or a photo.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "screenshot.png" },
    works: () => parts.sees() !== false,
    effects: ({ path }) => [{ kind: "read", path }],
    run: ({ path }, context) => view(parts, path, context),
  });
}

async function view(parts: ImageParts, given: string, context: ToolContext): Promise<ToolOutput> {
  const bytes = readEntry(realPath(context.cwd, given), given)?.bytes;
  if (bytes === undefined) {
    throw new Failure(`${given} does not exist. Find it with glob.`);
  }
  const scaled = await scaleImage(bytes, given, parts.mostTokens());
  const sees = parts.sees(context);
  if (sees === false) {
    context.turn.emit({ type: "notice", level: "warning", text: `${UNSEEN} ${given}. ${ABOUT_PROJECTOR}` });
    const text = await parts.recognize(bytes, context).catch((error: unknown) => {
      throw new Failure(`this model cannot see images, and OCR failed on ${given}: ${describeError(error)}`);
    });
    return { text: `${caption(given, { ...scaled, shown: scaled.original })}\n${imageAsText({ text })}` };
  }
  // OCR needs the full size, which is not stored, so it cannot wait until the model has refused the image.
  const spare = sees ? undefined : await parts.recognize(bytes, context).catch(() => undefined);
  const text = spare?.slice(0, context.resultTokens * CHARACTERS_PER_TOKEN).toWellFormed();
  return { text: caption(given, scaled), images: [{ ...scaled.image, text }] };
}

function caption(given: string, { original, shown }: Scaled): string {
  const scaled = shown.width < original.width || shown.height < original.height;
  const note = scaled ? `, shown at ${shown.width}x${shown.height}` : "";
  return `[${given}: ${original.width}x${original.height} pixels${note}]`;
}
