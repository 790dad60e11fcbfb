import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import {
  type HubResponse,
  PassingFailure,
  type Retrying,
  hubUrl,
  withResponse,
  withRetries,
} from "./hub-request.ts";
import { chooseProjector } from "./projector.ts";
import type { HubReference } from "./reference.ts";
import { chooseVariant, variantsIn } from "./variants.ts";

export interface HubFile {
  name: string;
  size: number;
  /** In hex: the SHA-256 of a large file, or Git's SHA-1 of one that is small enough to lie in Git itself. */
  digest: string;
}

/** The hub lists 1,000 entries a page. */
const MOST_PAGES = 50;
const MOST_PAGE_BYTES = 16 * 1024 * 1024;
/** Fewer than a download gets, so that someone who is offline hears of it in seconds. */
const MOST_TRIES = 4;
const MOST_NAMED_CHOICES = 40;

const treePage = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    size: z.int().nonnegative().default(0),
    oid: z.string().optional(),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
);

/** Asks the hub which files make up the model that `reference` names. */
export async function findOnHub(
  { repository, quant }: HubReference,
  { signal, onWait }: Pick<Retrying, "signal" | "onWait">,
): Promise<{ quant: string; files: HubFile[]; projector?: HubFile }> {
  const listed = await withRetries({ mostTries: MOST_TRIES, signal, onWait }, () =>
    listFiles(repository, signal),
  );
  const variants = variantsIn([...listed.keys()]);
  if (variants.length === 0) {
    throw new Failure(
      `${repository} holds no GGUF model. Look for a conversion, often named ${repository}-GGUF.`,
    );
  }
  const variant = chooseVariant(variants, quant);
  if (variant === undefined) {
    const choices = variants.slice(0, MOST_NAMED_CHOICES).map((choice) => choice.quant);
    throw new Failure(`${repository} has no ${quant}. It has ${choices.sort().join(", ")}.`);
  }
  const files = variant.names.map((name) => verifiable(repository, name, listed));
  const projector = chooseProjector([...listed.keys()]);
  return {
    quant: variant.quant,
    files,
    projector: projector === undefined ? undefined : verifiable(repository, projector, listed),
  };
}

export function fileUrl(repository: string, { name }: HubFile): URL {
  return hubUrl(`${repository}/resolve/main/${name.split("/").map(encodeURIComponent).join("/")}`);
}

/** Throws unless the response is a success. The server's own words are left out: they are not ours to print. */
export function expectSuccess({ status, headers }: HubResponse, subject: string): void {
  if (status === 200 || status === 206) {
    return;
  }
  const answer = `${hubUrl("").host} answered ${status} for ${subject}`;
  if (status === 401 || status === 403) {
    throw new Failure(`${answer}: it is misspelt, private or gated, or a proxy blocks it. ${accessAdvice()}`);
  }
  const seconds = askedWait(status, headers);
  if (status === 429) {
    const wait = seconds === undefined ? "" : `Wait ${seconds} s. `;
    const advice = process.env.HF_TOKEN ? "" : "The limit is higher with HF_TOKEN.";
    throw new PassingFailure(`${answer}: too many requests. ${wait}${advice}`.trimEnd(), seconds);
  }
  const passing = status === 408 || status >= 500;
  throw passing
    ? new PassingFailure(`${answer}.`, seconds)
    : new Failure(`${answer}${status === 404 ? ": not found" : ""}.`);
}

/**
 * The hub counts requests in windows of five minutes. Its `RateLimit` header says when this one ends, on any
 * answer, so it is a reason to wait only on a 429.
 */
function askedWait(status: number, headers: Headers): number | undefined {
  const windowEnd = status === 429 ? /\bt=(\d{1,9})\b/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const seconds = windowEnd ?? /^\d{1,9}$/.exec(headers.get("retry-after") ?? "")?.[0];
  return seconds === undefined ? undefined : Number(seconds);
}

function accessAdvice(): string {
  return process.env.HF_TOKEN
    ? "Check that HF_TOKEN is valid, and that its account has accepted the model's terms."
    : "A private or gated model needs HF_TOKEN.";
}

function verifiable(repository: string, name: string, listed: Map<string, HubFile>): HubFile {
  const file = listed.get(name);
  if (file === undefined) {
    throw new Failure(`${repository} lacks ${name}, which is a part of this model.`);
  }
  // The hub masks the digests of a gated repository with asterisks.
  if (!/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(file.digest)) {
    throw new Failure(
      `${repository} gives no checksum for ${name}, so it is probably gated. ${accessAdvice()}`,
    );
  }
  return file;
}

async function listFiles(repository: string, signal: AbortSignal): Promise<Map<string, HubFile>> {
  const files = new Map<string, HubFile>();
  let next: URL | null = hubUrl(`api/models/${repository}/tree/main?recursive=true`);
  for (let page = 0; next !== null; page++) {
    if (page === MOST_PAGES) {
      throw new Failure(`${repository} has too many files to list.`);
    }
    const url: URL = next;
    next = await withResponse(url, {}, signal, async (response) => {
      expectSuccess(response, repository);
      for (const { type, path, size, oid, lfs } of await readPage(response, url)) {
        if (type === "file") {
          files.set(path, { name: path, size, digest: lfs?.oid ?? oid ?? "" });
        }
      }
      return nextPage(response, url);
    });
  }
  return files;
}

/** Only the link's query is taken, since a mirror passes on links to the hub that it stands in for. */
function nextPage({ headers }: HubResponse, url: URL): URL | null {
  const link = /<[^>?]*(\?[^>]*)>;\s*rel="?next/.exec(headers.get("link") ?? "")?.[1];
  return link === undefined ? null : new URL(link, url);
}

async function readPage({ body }: HubResponse, url: URL): Promise<z.infer<typeof treePage>> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MOST_PAGE_BYTES) {
      break;
    }
  }
  try {
    return treePage.parse(JSON.parse(Buffer.concat(chunks).toString()));
  } catch {
    throw new Failure(`${url.host} did not answer with a list of files. Check HF_ENDPOINT and any proxy.`);
  }
}
