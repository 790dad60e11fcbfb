import type { EmbeddedFile } from "./embedded.ts";

/** What llama.cpp's prebuilt libraries need, so nothing that we compile has reason to need more. */
const LINUX_FLOOR = { GLIBC: "2.34", GLIBCXX: "3.4.30", CXXABI: "1.3.13" };

/** The symbol versions above the floor, which a compiler picks up on a newer distribution. */
export function aboveLinuxFloor(files: Pick<EmbeddedFile, "name" | "content">[]): string[] {
  return files.flatMap(({ name, content }) => {
    const strings = content.toString("latin1");
    return Object.entries(LINUX_FLOOR).flatMap(([family, floor]) => {
      const versions = strings.matchAll(new RegExp(`\\0${family}_([\\d.]+)(?=\\0)`, "g"));
      const newer = [...versions].filter(
        ([, version = ""]) => version.localeCompare(floor, "en", { numeric: true }) > 0,
      );
      return newer.map(([, version]) => `${name} needs ${family}_${version}, above ${floor}`);
    });
  });
}
