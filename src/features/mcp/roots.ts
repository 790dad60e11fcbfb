import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Client } from "@modelcontextprotocol/client";
import type { ServerAddress } from "../../core/mcp-server.ts";
import { expandHome, isFolder, realPath } from "../../platform/paths.ts";

/** How long a server has to ask for the new root before the model goes on. */
const ASK_AGAIN_MS = 1000;

/** Tells one server which folder the model works in. */
export class Roots {
  readonly #client: Client;
  readonly #folder: () => string;
  /** Undefined until the server asks: one that never does has no use for them. */
  #told: string | undefined;
  #asked: (() => void) | undefined;

  constructor(client: Client, folder: () => string) {
    this.#client = client;
    this.#folder = folder;
    client.registerCapabilities({ roots: { listChanged: true } });
    client.setRequestHandler("roots/list", () => {
      this.#told = folder();
      this.#asked?.();
      return { roots: [{ uri: pathToFileURL(this.#told).href, name: basename(this.#told) }] };
    });
  }

  /** If the folder has moved, says so, and waits until the server has had the new one. */
  async follow(): Promise<void> {
    if (this.#told === undefined || this.#told === this.#folder()) {
      return;
    }
    this.#told = this.#folder();
    const { promise: asked, resolve: goOn } = Promise.withResolvers<void>();
    const timer = setTimeout(goOn, ASK_AGAIN_MS);
    // The ping follows the answer, so its reply shows that the server has read that.
    this.#asked = () => setImmediate(() => void this.#client.ping().then(() => goOn(), goOn));
    this.#client.sendRootsListChanged().catch(goOn);
    await asked;
    this.#asked = undefined;
    clearTimeout(timer);
  }
}

/**
 * A remote server has no use for a local path. File servers let roots replace the folders on their command
 * line, so a server that the user has pointed at another folder gets none.
 */
export function wantsRoots(address: ServerAddress, start: string): boolean {
  if (address.transport !== "stdio") {
    return false;
  }
  const place = resolve(start, expandHome(address.cwd ?? "."));
  const named = address.args.map((word) => resolve(place, expandHome(word.replace(/^--?[\w-]+=/, ""))));
  return ![place, ...named].some((path) => isFolder(path) && realPath("/", path) !== start);
}
