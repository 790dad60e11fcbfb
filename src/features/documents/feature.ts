import type { Host } from "../../agent/host.ts";
import { type Documents, createDocuments } from "./converter.ts";

const shared = new WeakMap<Host, Documents>();

/** One converter for `read`, images and the web, so that they share a Worker and a cache. */
export function documentsFor(host: Host): Documents {
  const documents =
    shared.get(host) ??
    createDocuments({
      home: host.home,
      languagesFolder: host.settings["documents.languagesFolder"],
      language: host.settings["documents.language"],
      timeoutSeconds: host.settings["documents.timeoutSec"],
      forgetful: host.commandLine.has("no-session"),
    });
  shared.set(host, documents);
  return documents;
}
