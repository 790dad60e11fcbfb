import { BlockList, isIP } from "node:net";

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

/** Anything that is not plainly an address on the public internet counts as private. */
export function isPublicAddress(written: string): boolean {
  const address = unwrapped(written);
  const within = (range: string) => isInRange(address, range);
  return isIP(address) === 4 ? !PRIVATE_IPV4.some(within) : within(GLOBAL_IPV6) && !PRIVATE_IPV6.some(within);
}

export function isLoopback(address: string): boolean {
  return isInRange(address, "127.0.0.0/8") || isInRange(address, "::1");
}

/** `range` is an address, or a block such as `10.0.0.0/8`. Anything else holds no address. */
export function isInRange(written: string, range: string): boolean {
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
