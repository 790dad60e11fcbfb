import { matchesWildcard } from "../core/wildcard.ts";

/** A rule's host as a parsed URL would spell it. Nothing if it holds more, such as a port or a path. */
export function hostOfPattern(pattern: string): string | undefined {
  const bare = pattern
    .replace(/^https?:\/\//i, "")
    .replace(/\/\*{0,2}$/, "")
    .replace(/^\.|\.$/g, "");
  const ipv6 = URL.parse(`http://[${bare.replace(/^\[(.*)\]$/, "$1")}]`)?.hostname;
  if (ipv6 !== undefined || !/^[\p{L}\p{M}\p{N}_*.-]+$/u.test(bare)) {
    return ipv6;
  }
  const isPlainWildcard = bare.includes("*") && /^[\w*.-]+$/.test(bare);
  return isPlainWildcard ? bare.toLowerCase() : URL.parse(`http://${bare}`)?.hostname;
}

/** A pattern covers its subdomains too. */
export function matchesHost(pattern: string, host: string): boolean {
  const wanted = hostOfPattern(pattern);
  const name = host.toLowerCase().replace(/\.$/, "");
  return wanted !== undefined && (matchesWildcard(wanted, name) || matchesWildcard(`*.${wanted}`, name));
}
