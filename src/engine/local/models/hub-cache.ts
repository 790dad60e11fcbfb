import { homedir } from "node:os";
import { join } from "node:path";
import { fileSize, listFolder, realPath, textOrEmpty } from "../../../platform/paths.ts";
import type { HubFile } from "./hub.ts";
import { chooseProjector } from "./projector.ts";
import type { HubReference } from "./reference.ts";
import { type Variant, chooseVariant, variantsIn } from "./variants.ts";

interface CachedVariant extends Variant {
  /** The folder that `names` are relative to. */
  snapshot: string;
  projector: string | undefined;
}

/** A whole model in the cache that Hugging Face's tools and llama.cpp share. plank never writes there. */
export function findInHubCache({ repository, quant }: HubReference): CachedVariant | undefined {
  return chooseVariant(wholeVariants(repository), quant);
}

export function listHubCache(): (Required<HubReference> & { path: string })[] {
  const repositories = cacheFolders()
    .flatMap((root) => listFolder(root))
    .flatMap((name) => /^models--(.+?)--(.+)$/.exec(name)?.slice(1).join("/") ?? []);
  return repositories.flatMap((repository) =>
    wholeVariants(repository).map(({ quant, snapshot, names: [first = ""] }) => ({
      repository,
      quant,
      path: join(snapshot, first),
    })),
  );
}

function wholeVariants(repository: string): CachedVariant[] {
  return snapshotsOf(repository).flatMap((snapshot) => {
    const entries = listFolder(snapshot, true);
    const isPresent = (name: string) => fileSize(join(snapshot, name));
    const projector = chooseProjector(entries.filter(isPresent));
    return variantsIn(entries)
      .filter(({ names }) => names.every(isPresent))
      .map((variant) => ({ ...variant, snapshot, projector }));
  });
}

/** The cache names each file's content by its digest, so one part of a model can be found without the rest. */
export function findBlob(repository: string, file: HubFile): string | undefined {
  const blobs = foldersOf(repository).map((folder) => join(folder, "blobs", file.digest));
  return blobs.find((blob) => fileSize(blob) === file.size);
}

/** The main branch's comes first. */
function snapshotsOf(repository: string): string[] {
  return foldersOf(repository).flatMap((folder) => {
    const main = textOrEmpty(join(folder, "refs", "main")).trim();
    const commits = listFolder(join(folder, "snapshots"));
    return commits
      .toSorted((left, right) => Number(right === main) - Number(left === main))
      .map((commit) => join(folder, "snapshots", commit));
  });
}

/** The hub ignores case in a repository's name, and its cache keeps whichever was typed. */
function foldersOf(repository: string): string[] {
  const wanted = `models--${repository.replace("/", "--")}`.toLowerCase();
  return cacheFolders().flatMap((root) =>
    listFolder(root)
      .filter((name) => name.toLowerCase() === wanted)
      .map((name) => join(root, name)),
  );
}

/** `LLAMA_CACHE` gives llama.cpp a cache of its own, with the same layout. */
function cacheFolders(): string[] {
  const { HF_HUB_CACHE, HUGGINGFACE_HUB_CACHE, HF_HOME, XDG_CACHE_HOME, LLAMA_CACHE } = process.env;
  const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface");
  const shared = HF_HUB_CACHE || HUGGINGFACE_HUB_CACHE || join(home, "hub");
  return (LLAMA_CACHE ? [shared, LLAMA_CACHE] : [shared]).map((folder) => realPath(process.cwd(), folder));
}
