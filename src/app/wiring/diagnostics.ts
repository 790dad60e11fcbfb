import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireDiagnostics(_host: Host): Feature[] {
  return [];
}
