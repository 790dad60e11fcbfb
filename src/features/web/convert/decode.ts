import { decodeDeclared } from "../../../platform/files/codec.ts";

const DECLARATION = /<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,200}?encoding)\s*=\s*["']?\s*([\w:.-]+)/i;

/** The header's encoding counts before the page's own declaration. */
export function decodePage(page: Uint8Array, contentType: string): Promise<string> {
  const bytes = Buffer.from(page.buffer, page.byteOffset, page.length);
  const sent = /charset\s*=\s*["']?([\w:.-]+)/i.exec(contentType)?.[1];
  const isMarkup = /html|xml|^$/i.test(contentType);
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  const declared = isMarkup
    ? DECLARATION.exec(bytes.toString("latin1", 0, 8192))?.[1]?.replace(/^utf-16.*/i, "utf-8")
    : undefined;
  return decodeDeclared(bytes, [sent, declared]);
}
