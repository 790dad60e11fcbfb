import type { Feature } from "../../../agent/feature.ts";
import type { Host } from "../../../agent/host.ts";
import { documentsFor } from "../feature.ts";
import { images } from "./images.ts";

export function wireImages(host: Host): Feature[] {
  return [
    images({
      mostTokens: () => host.settings["images.maxTokens"],
      // A subagent may run on another model.
      sees: (context) => (context?.turn.subagent === undefined ? host.engines.engine.seesImages : undefined),
      recognize: (bytes, { signal, turn }) =>
        documentsFor(host).recognizeImage(bytes, { signal, emit: turn.emit }),
    }),
  ];
}
