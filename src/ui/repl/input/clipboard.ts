import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Failure } from "../../../core/failure.ts";
import { findProgram } from "../../../platform/programs.ts";

/** The program that owns the clipboard has to hand it over, and may be hung. */
const PATIENCE_MS = 5000;
const NO_IMAGE = "The clipboard holds no image.";

/** Saves the clipboard's image as a private PNG file that lasts until plank exits, and returns its path. */
export async function saveClipboardImage(
  platform = process.platform,
  fromPasteboard = () => Bun.Image.fromClipboard(),
): Promise<string> {
  // The pasteboard may hold a TIFF, which takes many times the room.
  const bytes = await (platform === "darwin" ? fromPasteboard()?.png().bytes() : readLinuxClipboard());
  if (bytes === undefined) {
    throw new Failure(NO_IMAGE);
  }
  const folder = mkdtempSync(join(tmpdir(), "plank-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, "clipboard.png");
  writeFileSync(path, bytes);
  return path;
}

/** Bun reads no clipboard on Linux. */
async function readLinuxClipboard(): Promise<Uint8Array | undefined> {
  const { WAYLAND_DISPLAY, DISPLAY } = process.env;
  if (!WAYLAND_DISPLAY && !DISPLAY) {
    throw new Failure("There is no display, and so no clipboard. Name the image's file with @.");
  }
  const [name, ...args]: [string, ...string[]] = WAYLAND_DISPLAY
    ? ["wl-paste", "--type", "image/png"]
    : ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"];
  const program = findProgram(name);
  if (program === undefined) {
    throw new Failure(`Pasting an image needs ${name}, which is not installed.`);
  }
  const child = Bun.spawn([program, ...args], { stdio: ["ignore", "pipe", "ignore"], timeout: PATIENCE_MS });
  const bytes = Buffer.from(await child.stdout.bytes());
  // An owner may answer with its text, whatever type was asked for.
  return (await child.exited) === 0 && bytes.toString("latin1", 1, 4) === "PNG" ? bytes : undefined;
}
