/** Decodes a file that a person wrote, however their editor saved it. Line endings become LF. */
export function decodeTypedText(bytes: Uint8Array): string {
  return decode(bytes).replaceAll(/\r\n?/g, "\n");
}

function decode(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) {
    return decodeAs("utf-16le", bytes);
  }
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) {
    return decodeAs("utf-16be", bytes);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return decodeAs("windows-1252", bytes);
  }
}

/** Bun's types list three encodings, while its decoder has every one of the web's. */
function decodeAs(encoding: string, bytes: Uint8Array): string {
  return new TextDecoder(encoding as Bun.Encoding).decode(bytes);
}
