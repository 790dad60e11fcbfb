import type { Image, Message } from "./conversation.ts";

/** For estimating a prompt before the engine has counted it. */
export const TOKENS_PER_IMAGE = 1000;

export function imagesOf(message: Message): Image[] {
  return message.type === "assistant" ? [] : (message.images ?? []);
}

/** What a model that cannot see is given in place of an image. */
export function imageAsText({ text }: Pick<Image, "text">): string {
  if (text === undefined) {
    return "[An image is left out: this model cannot see.]";
  }
  return text.trim() === ""
    ? "[This model cannot see images, and OCR found no text in this one.]"
    : `[This model cannot see images. Here is the text that OCR found in this one, which may hold errors.]\n${text}`;
}

/** The formats that `view_image` reads, some of them only on macOS. */
export function isImagePath(path: string): boolean {
  return /\.(png|jpe?g|webp|gif|bmp|tiff?|heic|avif)$/i.test(path);
}
