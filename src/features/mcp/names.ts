/** The longest tool name that every provider takes. */
const LONGEST_NAME = 64;
const LONGEST_SERVER = 32;

/** Holds no `__` and ends in no `_`, so that one server's tools can never pass for another's in a rule. */
export function serverName(written: string): string {
  const plain = written.replaceAll(/[^A-Za-z0-9-]+/g, "_").slice(0, LONGEST_SERVER);
  return plain.replaceAll(/^_|_$/g, "") || `server_${shortHash(written)}`;
}

export function toolPrefix(server: string): string {
  return `mcp__${server}__`;
}

/** A name that had to change carries a hash of the original, so it is the same in every run and takes no other's place. */
export function toolName(server: string, original: string): string {
  const name = toolPrefix(server) + original;
  if (/^[\w-]+$/.test(name) && name.length <= LONGEST_NAME) {
    return name;
  }
  const hash = shortHash(original);
  return `${name.replaceAll(/[^\w-]/g, "_").slice(0, LONGEST_NAME - hash.length - 1)}_${hash}`;
}

function shortHash(text: string): string {
  return Bun.hash.crc32(text).toString(36);
}
