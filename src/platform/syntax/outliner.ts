import type { Outliner } from "../../core/syntax.ts";

/** Nothing is loaded before the first file, and each grammar with the first file in its language. */
export function outlinerFor({ home }: { home: string }): Outliner {
  return async (path, text) => {
    const { outlineFile } = await import("./outline.ts");
    return outlineFile(home, path, text);
  };
}
