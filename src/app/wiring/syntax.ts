import type { Outliner } from "../../core/syntax.ts";
import type { Configured } from "../host.ts";

/** Nothing is loaded before the first file, and each grammar with the first file in its language. */
export function outlinerFor({ home }: Pick<Configured, "home">): Outliner {
  return async (path, text) => {
    const { outlineFile } = await import("../../os/syntax/outline.ts");
    return outlineFile(home, path, text);
  };
}
