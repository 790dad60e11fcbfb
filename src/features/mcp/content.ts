import type { CallToolResult, ContentBlock, ReadResourceResult } from "@modelcontextprotocol/client";
import type { Image } from "../../core/conversation.ts";
import { formatBytes } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";

/** Images pass no cap on results, so they have their own. */
const MOST_IMAGES = 4;

/** Makes an image fit for the model. It rejects one that is damaged, which would fail every later request. */
export type PrepareImage = (bytes: Uint8Array) => Promise<Image>;

export async function toolOutput(result: CallToolResult, prepare: PrepareImage): Promise<ToolOutput> {
  const { content, structuredContent, isError } = result;
  const images: Image[] = [];
  const parts: string[] = [];
  for (const block of content) {
    const base64 = images.length < MOST_IMAGES ? imageIn(block) : undefined;
    const image = base64 && (await prepare(Buffer.from(base64, "base64")).catch(() => undefined));
    images.push(...(image ? [image] : []));
    parts.push(image ? `[image ${images.length}]` : describeBlock(block));
  }
  // A server that sends structured content usually repeats it as text.
  if (structuredContent !== undefined && !content.some(({ type }) => type === "text")) {
    parts.push(JSON.stringify(structuredContent));
  }
  const text = parts.join("\n") || "(no output)";
  return {
    ok: !isError,
    text: isError ? `Tool error: ${text}` : text,
    ...(images.length > 0 ? { images } : {}),
  };
}

export function resourceOutput({ contents }: ReadResourceResult, prepare: PrepareImage): Promise<ToolOutput> {
  return toolOutput({ content: contents.map((resource) => ({ type: "resource", resource })) }, prepare);
}

function imageIn(block: ContentBlock): string | undefined {
  if (
    block.type === "resource" &&
    "blob" in block.resource &&
    block.resource.mimeType?.startsWith("image/")
  ) {
    return block.resource.blob;
  }
  return block.type === "image" ? block.data : undefined;
}

function describeBlock(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `Resource ${block.uri} (${block.name}); read it with mcp_read_resource.`;
    case "resource": {
      const { resource } = block;
      return "text" in resource ? resource.text : describeBytes(resource.blob, resource.mimeType);
    }
    default:
      return describeBytes(block.data, block.mimeType);
  }
}

function describeBytes(base64: string, mediaType = "binary data"): string {
  const bytes = Buffer.from(base64, "base64");
  return /^text\/|json$|xml$/.test(mediaType)
    ? bytes.toString()
    : `[${mediaType}, ${formatBytes(bytes.length)}, not shown]`;
}
