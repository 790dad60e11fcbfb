import { isIP } from "node:net";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { isLoopback, isPublicAddress } from "./addresses.ts";
import { isListed } from "./host-list.ts";
import { bareHost } from "./url.ts";

export interface Network {
  resolve(name: string): Promise<string[]>;
  environment: Record<string, string | undefined>;
  allowHosts: string[];
}

/** One way to send a request. Only a proxy is ever left to look the name up. */
export type Route = { address: string; proxy: string | false } | { address?: undefined; proxy: string };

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
