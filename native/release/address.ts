import { pathToFileURL } from "node:url";
import manifest from "../../package.json" with { type: "json" };

export interface Address {
  homepage?: string;
  /** The folder that will hold the archives and the bottle. */
  downloads: string;
}

const TAG = `v${manifest.version}`;

/** Where a release will be published, by the variables given to `make dist`. With none, it stays in `folder`. */
export function releaseAddress(variables: Record<string, string | undefined>, folder: string): Address {
  const { REPOSITORY, RELEASE_TAG, RELEASE_URL } = variables;
  if (RELEASE_TAG && RELEASE_TAG !== TAG) {
    throw new Error(`The tag is ${RELEASE_TAG}, but the version in package.json calls for ${TAG}.`);
  }
  const homepage = REPOSITORY ? repositoryPage(REPOSITORY) : undefined;
  const usual = homepage ? `${homepage}/releases/download/${TAG}` : pathToFileURL(folder).href;
  return { homepage, downloads: (RELEASE_URL || usual).replace(/\/+$/, "") };
}

function repositoryPage(written: string): string {
  const page = written.replace(/(\.git)?\/*$/, "");
  if (!/^https:\/\/[\w.:-]+\/[\w.-]+\/[\w.-]+$/.test(page)) {
    throw new Error("REPOSITORY must be an address of the form https://github.com/OWNER/REPO.");
  }
  return page;
}
