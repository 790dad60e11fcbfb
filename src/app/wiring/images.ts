import type { Feature } from "../../core/feature.ts";
import { images } from "../../features/images/images.ts";
import type { Host } from "../host.ts";
import { documentsFor } from "./documents.ts";

export function wireImages(host: Host): Feature[] {
  return [
    images({
      mostTokens: () => host.settings["images.maxTokens"],
      // A subagent may run on another model.
      sees: ({ turn }) => (turn.subagent === undefined ? host.engines.engine.seesImages : undefined),
      recognize: (bytes, { signal, turn }) =>
        documentsFor(host).recognizeImage(bytes, { signal, emit: turn.emit }),
    }),
  ];
}
