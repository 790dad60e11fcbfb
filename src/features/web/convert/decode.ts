const BYTE_ORDER_MARKS = { efbbbf: "utf-8", fffe: "utf-16le", feff: "utf-16be" };
const DECLARATION = /<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,200}?encoding)\s*=\s*["']?\s*([\w:.-]+)/i;

/** Decodes as a browser does: by the byte order mark, the header, the page's own declaration, or a guess. */
export async function decodePage(bytes: Uint8Array, contentType: string): Promise<string> {
  const head = Buffer.from(bytes.subarray(0, 8192));
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([mark]) =>
    head.toString("hex", 0, 3).startsWith(mark),
  );
  const sent = /charset\s*=\s*["']?([\w:.-]+)/i.exec(contentType)?.[1];
  const isMarkup = /html|xml|^$/i.test(contentType);
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  const declared = isMarkup
    ? DECLARATION.exec(head.toString("latin1"))?.[1]?.replace(/^utf-16.*/i, "utf-8")
    : undefined;
  return (
    decodeAs(marked?.[1], bytes) ??
    decodeAs(sent, bytes) ??
    decodeAs(declared, bytes) ??
    decodeAs("utf-8", bytes, true) ??
    decodeAs(await guess(bytes), bytes) ??
    Buffer.from(bytes).toString("latin1")
  );
}

async function guess(bytes: Uint8Array): Promise<string | undefined> {
  const { detect } = await import("chardet");
  const start = bytes.findIndex((byte) => byte > 0x7f);
  return detect(bytes.subarray(Math.max(0, start - 200), start + 65_536)) ?? undefined;
}

/** Nothing for a name that no decoder has. Bun's types list three names, while it knows all of the web's. */
function decodeAs(name: string | undefined, bytes: Uint8Array, fatal = false): string | undefined {
  try {
    return name === undefined ? undefined : new TextDecoder(name as Bun.Encoding, { fatal }).decode(bytes);
  } catch {
    return undefined;
  }
}
