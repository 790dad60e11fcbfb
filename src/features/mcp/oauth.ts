// A connection only uses and renews tokens. Nothing but `/mcp login` registers a client or waits for a browser.
import {
  type AuthProvider,
  type FetchLike,
  type OAuthClientProvider,
  OAuthError,
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import { Failure, describeError } from "../../core/failure.ts";
import type { RemoteAddress } from "../../core/mcp-server.ts";
import { waitFor } from "../../core/waiting.ts";
import { BrowserCallback, openInBrowser, requireWebPage } from "./browser.ts";
import { type Credentials, CredentialsFile } from "./credentials.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const LAST_WAIT_SECONDS = 5;
/** After these, only a new sign-in helps. */
const REVOKED: string[] = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_token"];
/** The client would write to the terminal, in the middle of ours. */
const QUIET = { warn() {} };

/** The user's sign-in to one server. It outlasts the server's connections. */
export class Login implements AuthProvider {
  readonly #name: string;
  readonly #address: RemoteAddress;
  readonly #file: CredentialsFile;
  /** The token that each refused request carried. */
  readonly #refused = new WeakMap<Response, string | null>();
  #resourceMetadataUrl: URL | undefined;
  #wantedScope: string | undefined;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(home: string, name: string, address: RemoteAddress) {
    this.#name = name;
    this.#address = address;
    this.#file = new CredentialsFile(home, address.url);
  }

  get command(): string {
    return `/mcp login ${this.#name}`;
  }

  async token(): Promise<string | undefined> {
    return this.#file.read()?.tokens.access_token;
  }

  /** For the transport. It notes what a refusal asks for, which the next sign-in needs. */
  readonly fetch: FetchLike = async (url, init) => {
    const response = await fetch(url, init);
    if (response.status === 401 || response.status === 403) {
      const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
      this.#resourceMetadataUrl = resourceMetadataUrl ?? this.#resourceMetadataUrl;
      this.#wantedScope = computeScopeUnion(this.#wantedScope, scope);
      this.#refused.set(response, new Headers(init?.headers).get("authorization"));
    }
    if (response.status === 403 && this.#wantedScope !== undefined) {
      // A headless run cannot sign in, so the wish is kept for a run that can.
      await this.#change(async (stored) => ({
        ...stored,
        scope: computeScopeUnion(stored.scope, this.#wantedScope),
      }));
    }
    return response;
  };

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const isSignedIn = await this.#change(async (stored) => {
      const isRenewed = this.#refused.get(response) !== `Bearer ${stored.tokens.access_token}`;
      return isRenewed ? stored : this.#refresh(stored);
    });
    if (!isSignedIn) {
      throw new Failure(
        response.headers.has("www-authenticate")
          ? `it needs you to sign in: run ${this.command} in a terminal`
          : `it refused with HTTP 401; give it a token in "headers", or run ${this.command}`,
      );
    }
  }

  /** `show` gets the page that the user must open. Earlier tokens stay until there are new ones. */
  async signIn(show: (page: URL) => void, signal: AbortSignal): Promise<void> {
    const { url: serverUrl, oauth } = this.#address;
    const earlier = this.#file.read();
    using callback = new BrowserCallback(oauth?.callbackPort);
    const scope = computeScopeUnion(oauth?.scope, earlier?.scope, this.#wantedScope);
    const found: Partial<Credentials> = { client: this.#givenClient() };
    const provider = signInProvider(found, callback, show);
    const resourceMetadataUrl =
      this.#resourceMetadataUrl ?? URL.parse(earlier?.discovery.resourceMetadataUrl ?? "") ?? undefined;
    const options = { serverUrl, scope, resourceMetadataUrl, fetchFn: timedFetch(signal) };
    await auth(provider, options).catch(explainRegistration);
    await auth(provider, { ...options, ...(await callback.answer(signal)) });
    const client = oauth?.clientId ? { client_id: oauth.clientId } : found.client;
    using _lock = await this.#file.lock(signal);
    this.#file.write({ ...found, client } as Credentials);
  }

  /** Whether there was a sign-in to forget. */
  async signOut(signal: AbortSignal): Promise<boolean> {
    using _lock = await this.#file.lock(signal);
    const existed = this.#file.read() !== undefined;
    this.#file.remove();
    return existed;
  }

  /** A renewal that is under way may have spent the old refresh token, so plank stays to store the new one. */
  finishRenewal(): Promise<void> {
    return waitFor(this.#saving, LAST_WAIT_SECONDS);
  }

  /** Whether there was a sign-in to change. */
  async #change(change: (stored: Credentials) => Promise<Credentials>): Promise<boolean> {
    if (this.#file.read() === undefined) {
      return false;
    }
    using _lock = await this.#file.lock(AbortSignal.timeout(2 * REQUEST_TIMEOUT_MS));
    const stored = this.#file.read();
    if (stored !== undefined) {
      const saved = change(stored).then((changed) => this.#file.write(changed));
      this.#saving = saved.catch(() => undefined);
      await saved;
    }
    return stored !== undefined;
  }

  async #refresh(stored: Credentials): Promise<Credentials> {
    const { tokens, client, discovery, resource } = stored;
    const expired = new Failure(`its sign-in has expired: run ${this.command} in a terminal`);
    if (tokens.refresh_token === undefined) {
      throw expired;
    }
    const given = this.#givenClient();
    const renewed = await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      clientInformation: given?.client_id === client.client_id ? given : client,
      refreshToken: tokens.refresh_token,
      resource,
      fetchFn: timedFetch(),
    }).catch((error: unknown) => {
      const isRevoked = error instanceof OAuthError && REVOKED.includes(error.code);
      throw isRevoked ? expired : new Failure(`its sign-in could not be renewed: ${describeError(error)}`);
    });
    return { ...stored, tokens: renewed };
  }

  #givenClient(): Credentials["client"] | undefined {
    const { clientId, clientSecret } = this.#address.oauth ?? {};
    return clientId ? { client_id: clientId, client_secret: clientSecret || undefined } : undefined;
  }
}

/** Gathers one sign-in's results in `found`. A client is registered afresh each time, since the port changes. */
function signInProvider(
  found: Partial<Credentials>,
  callback: BrowserCallback,
  show: (page: URL) => void,
): OAuthClientProvider {
  let verifier = "";
  return {
    redirectUrl: callback.url,
    sdkLogger: QUIET,
    clientMetadata: {
      client_name: "plank",
      redirect_uris: [callback.url],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => callback.state,
    clientInformation: () => found.client,
    saveClientInformation: (client) => void (found.client = client),
    tokens: () => undefined,
    saveTokens: (tokens) => void (found.tokens = tokens),
    discoveryState: () => found.discovery,
    saveDiscoveryState: (discovery) => void (found.discovery = discovery),
    saveResourceUrl: (resource) => void (found.resource = resource),
    codeVerifier: () => verifier,
    saveCodeVerifier: (made) => void (verifier = made),
    redirectToAuthorization(page) {
      requireWebPage(page);
      found.scope = page.searchParams.get("scope") ?? undefined;
      show(page);
      openInBrowser(page);
    },
  };
}

/** It sends none of the server's own `headers`, which are not meant for whoever signs the user in. */
function timedFetch(signal?: AbortSignal): FetchLike {
  return (url, init) =>
    fetch(url, {
      ...init,
      signal: AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT_MS), signal ?? []].flat()),
    });
}

function explainRegistration(error: unknown): never {
  const problem = describeError(error);
  throw /registration/i.test(problem)
    ? new Failure(
        `it does not let plank register, so give it "oauth": {"clientId": …}, or a token in "headers" (${problem})`,
      )
    : error;
}
