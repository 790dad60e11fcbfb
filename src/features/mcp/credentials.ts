// What a sign-in leaves on disk: one private file for each server's address.
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type {
  OAuthClientInformationMixed,
  OAuthDiscoveryState,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { isJsonObject, parseJsonObject } from "../../core/json.ts";
import { MCP_LOGINS_FOLDER } from "../../core/mcp-server.ts";
import { type Lock, waitForLock } from "../../platform/lock.ts";
import { textOrEmpty, writeAtomically } from "../../platform/paths.ts";
import { rememberSecrets } from "../../platform/secrets.ts";

export interface Credentials {
  tokens: OAuthTokens;
  /** The client that the tokens were issued to. A secret from `.mcp.json` is left there. */
  client: OAuthClientInformationMixed;
  /** Where they came from, which is the only place that the refresh token goes to. */
  discovery: OAuthDiscoveryState;
  resource: string | undefined;
  /** What was asked for, and what the server has wanted since. The next sign-in asks for all of it. */
  scope: string | undefined;
}

/** Masking a shorter value would garble ordinary text. */
const SHORTEST_SECRET = 8;

export class CredentialsFile {
  readonly #path: string;

  /** A name can stand for another server in another project, so the address is the key. */
  constructor(home: string, url: string) {
    // The policy takes any file of this name for a secret: reading it asks, and `search` leaves it out.
    this.#path = join(home, MCP_LOGINS_FOLDER, Bun.SHA256.hash(url, "hex").slice(0, 32), "credentials.json");
  }

  /** Read each time, since another plank may have renewed the tokens. A damaged file counts as no sign-in. */
  read(): Credentials | undefined {
    const stored = parseJsonObject(textOrEmpty(this.#path));
    if (![stored?.tokens, stored?.client, stored?.discovery].every(isJsonObject)) {
      return undefined;
    }
    const credentials = stored as unknown as Credentials;
    hide(credentials);
    return credentials;
  }

  write(credentials: Credentials): void {
    hide(credentials);
    writeAtomically(this.#path, `${JSON.stringify(credentials, undefined, 2)}\n`);
  }

  remove(): void {
    rmSync(this.#path, { force: true });
  }

  /** Held around each change. A refresh token may work only once, and a second use can revoke the sign-in. */
  lock(signal: AbortSignal): Promise<Lock> {
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    return waitForLock(join(dirname(this.#path), "lock"), signal);
  }
}

function hide({ tokens, client }: Credentials): void {
  const secrets = [tokens.access_token, tokens.refresh_token, tokens.id_token, client.client_secret];
  const values = secrets.flatMap((value) =>
    typeof value === "string" && value.length >= SHORTEST_SECRET ? [value] : [],
  );
  rememberSecrets({ values, assignments: [] });
}
