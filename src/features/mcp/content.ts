import type { CallToolResult, ContentBlock, ReadResourceResult } from "@modelcontextprotocol/client";
import { formatBytes } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";

export function toolOutput({ content, structuredContent, isError }: CallToolResult): ToolOutput {
  // A server that sends structured content usually repeats it as text.
  const isUntold = structuredContent !== undefined && !content.some(({ type }) => type === "text");
  const parts = [...content.map(describeBlock), ...(isUntold ? [JSON.stringify(structuredContent)] : [])];
  const text = parts.join("\n") || "(no output)";
  return isError ? { ok: false, text: `Tool error: ${text}` } : { text };
}

export function resourceOutput({ contents }: ReadResourceResult): ToolOutput {
  return toolOutput({ content: contents.map((resource) => ({ type: "resource", resource })) });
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
