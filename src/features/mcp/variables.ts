import { Failure } from "../../core/failure.ts";
import type { ServerAddress } from "../../core/mcp-server.ts";

/** `${NAME}`, `${NAME:-fallback}`, and `${env:NAME}` as editors write it. */
const VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Masking a shorter value would garble ordinary text. */
const SHORTEST_SECRET = 8;

export type Environment = Record<string, string | undefined>;

export function variablesOf(address: ServerAddress): string[] {
  const names = new Set<string>();
  mapTexts(address, (text) => {
    for (const [, name = ""] of text.matchAll(VARIABLE)) {
      names.add(name);
    }
    return text;
  });
  return [...names];
}

export function expandVariables(address: ServerAddress, environment: Environment): ServerAddress {
  return mapTexts(address, (text) =>
    text.replaceAll(VARIABLE, (_whole, name: string, fallback: string | undefined) => {
      const value = fallback === undefined ? environment[name] : environment[name] || fallback;
      if (value === undefined) {
        throw new Failure(`the variable ${name} is not set`);
      }
      return value;
    }),
  );
}

/** Puts `${NAME}` back where an error or a log repeats a value that the server was given. */
export function maskVariables(text: string, address: ServerAddress, environment: Environment): string {
  return variablesOf(address).reduce((masked, name) => {
    const value = environment[name] ?? "";
    return value.length < SHORTEST_SECRET ? masked : masked.replaceAll(value, () => `\${${name}}`);
  }, text);
}

function mapTexts(address: ServerAddress, change: (text: string) => string): ServerAddress {
  const values = (record: Record<string, string>) =>
    Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
  if (address.transport !== "stdio") {
    return { ...address, url: change(address.url), headers: values(address.headers) };
  }
  const { transport, command, args, env, cwd } = address;
  return {
    transport,
    command: change(command),
    args: args.map(change),
    env: values(env),
    cwd: cwd && change(cwd),
  };
}
