import type { Feature } from "../../../agent/feature.ts";
import { isImagePath } from "../../../core/images.ts";
import { failedCall } from "../../../core/tool.ts";
import { type ImageParts, viewImageTool } from "../view-image.ts";

export function images(parts: ImageParts): Feature {
  return {
    stage: "images",
    tools: [viewImageTool(parts)],
    // `view_image` is not declared in the prefix, so a model learns of it when it tries to read an image.
    async aroundCall(call, next) {
      const output = await next(call);
      const { path } = call.args;
      const readImage = call.tool.spec.name === "read" && typeof path === "string" && isImagePath(path);
      if (!readImage || output.error?.code !== "binary") {
        return output;
      }
      return failedCall(`${path} is an image. Call view_image with ${JSON.stringify({ path })}.`);
    },
  };
}
