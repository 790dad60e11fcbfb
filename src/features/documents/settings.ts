import { filePath, integer, onlyLower, optional, setting, text } from "../../config/setting.ts";

export const documentsSettings = {
  "documents.languagesFolder": optional(
    filePath,
    "A folder of Tesseract `.traineddata` files, for OCR.",
    "trusted",
  ),
  "documents.language": optional(
    text,
    "The language for OCR, such as `deu`. Unset, it is the only one in the folder, or else English.",
  ),
  "documents.timeoutSec": setting(
    integer(1, 3600),
    180,
    "Seconds that converting one page or image may take.",
    onlyLower,
  ),
  "images.mmproj": optional(
    filePath,
    "The local model's vision projector, or `none`. By default the one that lies beside the model.",
    "trusted",
  ),
  "images.maxTokens": setting(integer(128, 4096), 384, "An image is scaled down to about this many tokens."),
};
