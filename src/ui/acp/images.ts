import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { isImagePath } from "../../core/images.ts";
import { badRequest } from "./errors.ts";

/** A pasted image is a file for one turn, so that it takes the road of any other: `view_image`, behind the gate. */
export class PastedImages implements Disposable {
  #folder: string | undefined;

  asLink(block: ContentBlock, index: number): ContentBlock {
    if (block.type !== "image") {
      return block;
    }
    const name = `pasted-${index + 1}.${/^image\/(\w+)$/.exec(block.mimeType)?.[1] ?? ""}`;
    if (block.data === "" || !isImagePath(name)) {
      throw badRequest(
        "That image is empty, or not a PNG, JPEG, WebP, GIF or BMP. Send the prompt without it.",
      );
    }
    this.#folder ??= mkdtempSync(join(tmpdir(), "plank-images-"));
    const path = join(this.#folder, name);
    writeFileSync(path, Buffer.from(block.data, "base64"));
    return { type: "resource_link", name, uri: pathToFileURL(path).href };
  }

  [Symbol.dispose](): void {
    if (this.#folder !== undefined) {
      rmSync(this.#folder, { recursive: true, force: true });
    }
  }
}
