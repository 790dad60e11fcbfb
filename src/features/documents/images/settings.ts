import { integer, optional, setting, text } from "../../../config/setting.ts";

export const imagesSettings = {
  "images.mmproj": optional(
    text,
    "The local model's vision projector, or `none`. By default the one that lies beside the model.",
    "trusted",
  ),
  "images.maxTokens": setting(integer(128, 4096), 384, "An image is scaled down to about this many tokens."),
};
