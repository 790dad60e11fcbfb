import type { DisplaySettings } from "../../core/driver.ts";
import type { Emit } from "../../core/events.ts";

/** The form in which a run with no person reports. */
export interface Printer {
  emit: Emit;
  /** Set once there is a driver to ask. */
  display?: () => DisplaySettings;
  /** Precedes a turn that no prompt asked for. */
  announceWakeUp?(jobs: number): void;
  /** Reports a failure that ends the run. The caller also prints it on stderr. */
  fail?(message: string): void;
}
