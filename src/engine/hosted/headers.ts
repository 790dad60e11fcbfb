import { UsageError, orUndefined } from "../../core/failure.ts";
import { normaliseBaseUrl } from "./address.ts";
import type { HostedOptions } from "./protocol.ts";

const VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g;

/** The user's own headers for `base`, with their variables filled in. Like a key, they are not for every address. */
export function ownHeaders(
  { headers, environment, withholdsKey }: Pick<HostedOptions, "headers" | "environment" | "withholdsKey">,
  base: URL,
): Map<string, string> {
  const { values = {}, address } = headers ?? {};
  const isMeant =
    address === undefined || orUndefined(() => normaliseBaseUrl(address, "openai").origin) === base.origin;
  const entries = withholdsKey || !isMeant ? [] : Object.entries(values);
  return new Map(entries.map(([name, value]) => [name.toLowerCase(), filled(name, value, environment)]));
}

function filled(name: string, written: string, environment: HostedOptions["environment"]): string {
  const value = written.replaceAll(VARIABLE, (_whole, variable: string) => {
    const found = environment[variable]?.trim();
    if (!found) {
      throw new UsageError(`${name} in provider.headers needs the variable ${variable}, which is not set.`);
    }
    return found;
  });
  if (/[^\t\x20-\x7e]/.test(value)) {
    throw new UsageError(`${name} in provider.headers holds a line break or a character that is not ASCII.`);
  }
  return value.trim();
}
