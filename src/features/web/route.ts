import { BlockList, isIP } from "node:net";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { bareHost, portOf } from "./url.ts";

interface Network {
  resolve(name: string): Promise<string[]>;
  environment: Record<string, string | undefined>;
  allowHosts: string[];
}

/** One way to send a request. Only a proxy is ever left to look the name up. */
export type Route = { address: string; proxy: string | false } | { address?: undefined; proxy: string };

/** The ranges of IANA's special-purpose registries that are not the public internet, and multicast. */
const PRIVATE_IPV4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3`.split(
  /\s+/,
);
const GLOBAL_IPV6 = "2000::/3";
/** Teredo and other protocol ranges, documentation, and 6to4, which can wrap any IPv4 address. */
const PRIVATE_IPV6 = ["2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"];
/** Mapped addresses and NAT64's, which stand for the IPv4 address in their last 32 bits. */
const WRAPPED_IPV4 = /^\[(?:::ffff:|64:ff9b::)([\da-f]+):([\da-f]+)\]$/;

/** The routes to try in turn. The name is looked up once, so a second answer cannot differ from the one checked. */
export async function findRoutes(url: URL, network: Network): Promise<Route[]> {
  const host = bareHost(url);
  const proxy = proxyFor(url, network.environment);
  const named = isListed(network.allowHosts, url);
  const addresses = isIP(host) === 0 ? await network.resolve(host).catch(lookupFailure(host)) : [host];
  if (addresses instanceof Failure) {
    if (proxy && named) {
      return [{ proxy }];
    }
    const hint = proxy ? " The proxy is asked about such a name only if it is in web.allowHosts." : "";
    throw new Failure(addresses.message + hint);
  }
  const admitted = addresses.filter(
    (address) => isPublicAddress(address) || isListed(network.allowHosts, url, address),
  );
  if (admitted.length === 0) {
    throw new Failure(
      `${url.host} is a private or local address, which is blocked. Do not try it another way; the user can add "${url.host}" to web.allowHosts in their own settings.`,
    );
  }
  if (!proxy || admitted.some(isLoopback)) {
    return admitted.map((address) => ({ address, proxy: false }));
  }
  // Proxies filter by name. With TLS the certificate shows that the proxy reached that host and no other.
  const byName = named || (url.protocol === "https:" && admitted.length === addresses.length);
  return byName ? [{ proxy }] : admitted.map((address) => ({ address, proxy }));
}

function lookupFailure(host: string) {
  return (error: unknown) =>
    new Failure(
      `cannot find the host ${host} (${errorCode(error) ?? describeError(error)}). Check the URL; this machine may be offline.`,
    );
}

/** Bun would judge `NO_PROXY` by the address that is dialled, so the choice is made here, by name. */
function proxyFor(url: URL, environment: Network["environment"]): string | false {
  const variable = (name: string) => environment[name] || environment[name.toUpperCase()];
  const proxy = variable(url.protocol === "https:" ? "https_proxy" : "http_proxy") || variable("all_proxy");
  if (!proxy || isListed([variable("no_proxy") ?? ""], url)) {
    return false;
  }
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

/**
 * Whether a list such as `web.allowHosts` or `NO_PROXY` covers a URL, whose host has `address` if that is known.
 * An entry is `*`, a block of addresses, or an address or a name with an optional port. A name covers its subdomains.
 */
function isListed(entries: string[], url: URL, address = bareHost(url)): boolean {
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

/** Anything that is not plainly an address on the public internet counts as private. */
export function isPublicAddress(written: string): boolean {
  const address = unwrapped(written);
  const within = (range: string) => isInRange(address, range);
  return isIP(address) === 4 ? !PRIVATE_IPV4.some(within) : within(GLOBAL_IPV6) && !PRIVATE_IPV6.some(within);
}

function isLoopback(address: string): boolean {
  return isInRange(address, "127.0.0.0/8") || isInRange(address, "::1");
}

/** `range` is an address, or a block such as `10.0.0.0/8`. Anything else holds no address. */
function isInRange(written: string, range: string): boolean {
  const address = unwrapped(written);
  const [, first = "", length] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const version = isIP(first);
  const bits = version === 4 ? 32 : 128;
  if (version === 0 || version !== isIP(address) || Number(length ?? bits) > bits) {
    return false;
  }
  const family = version === 4 ? "ipv4" : "ipv6";
  const block = new BlockList();
  block.addSubnet(first, Number(length ?? bits), family);
  return block.check(address, family);
}

function unwrapped(address: string): string {
  const [, high, low] = WRAPPED_IPV4.exec(URL.parse(`http://[${address}]`)?.hostname ?? "") ?? [];
  if (high === undefined || low === undefined) {
    return address;
  }
  return Buffer.from(high.padStart(4, "0") + low.padStart(4, "0"), "hex").join(".");
}
