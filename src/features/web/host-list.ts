import { isIP } from "node:net";
import { isInRange } from "./addresses.ts";
import { bareHost, portOf } from "./url.ts";

/**
 * Whether a list such as `web.allowHosts` or `NO_PROXY` covers a URL, whose host has `address` if that is known.
 * An entry is `*`, a block of addresses, or an address or a name with an optional port. A name covers its subdomains.
 */
export function isListed(entries: string[], url: URL, address = bareHost(url)): boolean {
  return entries.flatMap((entry) => entry.split(/[\s,]+/)).some((entry) => covers(entry, url, address));
}

function covers(entry: string, url: URL, address: string): boolean {
  if (entry === "*" || isInRange(address, entry)) {
    return true;
  }
  const authority = entry.replace(/^https?:\/\//i, "").replace(/^\*?\./, "");
  // Not http, whose parser would drop a port of 80.
  const port = URL.parse(`any://${authority}`)?.port;
  const listed = URL.parse(`http://${authority}`);
  if (listed === null || (port && port !== portOf(url))) {
    return false;
  }
  const name = bareHost(listed);
  return isIP(name) === 0 ? `.${bareHost(url)}`.endsWith(`.${name}`) : isInRange(address, name);
}
