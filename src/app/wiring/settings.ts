import { loadSettings } from "../../config/layers.ts";
import type { Configured, Place } from "../host.ts";

export async function wireSettings(place: Place): Promise<Configured> {
  const { home, projectRoot, commandLine } = place;
  const { settings, origins, warnings } = loadSettings({
    home,
    projectRoot,
    environment: process.env,
    flags: commandLine.settings,
    trustProject: commandLine.has("trust-project"),
  });
  for (const text of warnings) {
    place.emit({ type: "notice", level: "warning", text });
  }
  return { ...place, settings, origins };
}
