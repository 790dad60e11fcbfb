// Reads a command's output for signs that the sandbox refused something, and finds a remedy that works.
import { accessSync, constants, existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { type Boundary, type Denial, howToAllow, offerFor } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { findProjectRoot, realPath } from "../../platform/paths.ts";
import type { Backend } from "./backend.ts";
import { type System, folderFrom } from "./system.ts";

/** How the command was run. */
interface Confinement {
  system: System;
  backend: Backend;
  boundary: Boundary;
  network: boolean;
  cwd: string;
}

const NETWORK_FAILURE =
  /network is (down|unreachable)|ENETDOWN|EAI_AGAIN|ENOTFOUND|(could ?n.t|could not|failed to|unable to) (resolve|connect)|name resolution|operation not permitted/i;
const NESTED_SANDBOX = /sandbox_apply\w*: Operation not permitted/;
/** Git hides what gpg said. */
const SIGNING_FAILURE = /gpg failed to sign the data/;

const DENIAL = /permission denied|operation not permitted|\bEACCES\b|\bEPERM\b/i;
/** A quoted name, a name between colons as shells print it, or any word with a slash. */
const NAMES = [
  /['"‘`]([^'"‘’`]+)['"’`]/g,
  /: ([^:'"‘`]+): (?=permission|operation)/gi,
  /(?:^|\s)([~.\w-]*\/[^\s:'"‘’`,]+)/g,
];
/** Git goes on after this, with a name that starts from the top of the repository. */
const CHECKOUT_FAILURE =
  /^(?:error|warning|fatal): (?:unable to (?:unlink(?: old)?|rmdir|create (?:file|symlink))|cannot create directory at) '?(.+?)'?: [^:]+$/;
const MAKES_FILE = /^touch: |^\S*sh: |cannot create regular file|could not lock/;
const REPLACES_ENTRY = /^(rm|rmdir|mv): |could not lock/;
const LINES_EXAMINED = 20;
const LONGEST_LINE = 2000;

/** Git takes that lock to delete any ref, even the ones that mark an operation as under way. */
const REFS_REMAIN =
  "Until then git cannot delete a ref, though a stash pop has done its work. If a rebase, cherry-pick or revert has ended but git says it has not, run: " +
  '(cd "$(git rev-parse --git-dir)" && rm -f CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD)';

const NESTING_ADVICE =
  "This program starts a sandbox of its own, which macOS does not allow inside plank's. Turn the inner one off, and plank's still holds: " +
  "pass --disable-sandbox to swift build, test, run or package, -disable-sandbox to swiftc, or -IDEPackageSupportDisableManifestSandbox=YES to xcodebuild.";

/** Whether a command's output speaks of a refusal, by the sandbox or by anything else. */
export function mentionsDenial(output: string): boolean {
  return DENIAL.test(output);
}

export function explainDenial(output: string, confinement: Confinement): Denial | undefined {
  if (NESTED_SANDBOX.test(output)) {
    return { text: NESTING_ADVICE };
  }
  const lines = DENIAL.test(output)
    ? output.split("\n").filter((line) => line.length <= LONGEST_LINE && DENIAL.test(line))
    : [];
  const examined = lines.slice(0, LINES_EXAMINED);
  const denial =
    failedSigning(output, confinement) ??
    partialCheckout(examined, confinement) ??
    refusedWrite(examined, confinement);
  if (denial === undefined && !confinement.network && NETWORK_FAILURE.test(output)) {
    return { text: `The sandbox has closed the network to commands ("network" in sandbox.json).` };
  }
  return denial;
}

function failedSigning(output: string, confinement: Confinement): Denial | undefined {
  const { system, boundary } = confinement;
  if (!SIGNING_FAILURE.test(output)) {
    return undefined;
  }
  const path = realPath("/", folderFrom(system, "GNUPGHOME") ?? join(boundary.userHome, ".gnupg"));
  if (!isRefused(path, confinement)) {
    return undefined;
  }
  const offer = `${path}/`;
  const text = `To sign, gpg must write to ${path}, and the sandbox does not let it. ${howToAllow(boundary, offer)} Do not turn signing off.`;
  return { text, path, offer };
}

/** The gate asks before a git command that it can see. This is for one inside a script. */
function partialCheckout(lines: string[], confinement: Confinement): Denial | undefined {
  const { boundary, cwd } = confinement;
  const top = findProjectRoot(cwd);
  const path = lines
    .flatMap((line) => CHECKOUT_FAILURE.exec(line)?.[1] ?? [])
    .map((name) => join(top, name))
    .find((candidate) => isRefused(candidate, confinement));
  if (path === undefined || top === cwd || isWithin(top, boundary.userHome)) {
    return undefined;
  }
  const offer = `${top}/`;
  const text =
    `The sandbox does not let commands write to ${path}, so git changed only a part of the working tree. ` +
    `Do not commit: the files outside ${cwd} are out of date. Tell the user. ${howToAllow(boundary, offer)}`;
  return { text, path, offer, halfDone: true };
}

function refusedWrite(lines: string[], confinement: Confinement): Denial | undefined {
  const { boundary, cwd } = confinement;
  for (const line of lines) {
    const path = pathsIn(line, cwd).find((candidate) => isRefused(candidate, confinement));
    if (path !== undefined) {
      const offer = offerAfter(line, path, confinement);
      const advice = offer ? howToAllow(boundary, offer) : "The user can run the command themselves, with !.";
      const aftermath = path.endsWith("/packed-refs.lock") ? ` ${REFS_REMAIN}` : "";
      return {
        text: `The sandbox does not let commands write to ${path}. ${advice}${aftermath}`,
        path,
        offer,
        ...(aftermath !== "" && { halfDone: true }),
      };
    }
  }
  return undefined;
}

function pathsIn(line: string, cwd: string): string[] {
  // A line may open with the path of the program that complains.
  const complaint = line.replace(/^\/\S*bin\/\S+:/, ":");
  return NAMES.flatMap((pattern) => [...complaint.matchAll(pattern)]).flatMap(
    ([, name = ""]) =>
      orUndefined(() => realPath(name.startsWith(".git/") ? findProjectRoot(cwd) : cwd, name)) ?? [],
  );
}

/** Nothing, where only opening the whole home folder would do. */
function offerAfter(line: string, path: string, { backend, boundary }: Confinement): string | undefined {
  const offer = backend.closedOver?.(boundary, path) ?? offerFor(boundary, path);
  if (offer !== path || !isWithin(dirname(path), boundary.userHome)) {
    return offer;
  }
  if (existsSync(path)) {
    return REPLACES_ENTRY.test(line) ? undefined : path;
  }
  // What a tool fails to create in the home folder is nearly always a folder of its own.
  return MAKES_FILE.test(line) ? undefined : `${path}/`;
}

/** Whether the sandbox is the only obstacle to writing this real path. */
function isRefused(path: string, { backend, boundary }: Confinement): boolean {
  return !backend.allows(boundary, path) && isOtherwiseWritable(path);
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

function isOtherwiseWritable(path: string): boolean {
  try {
    accessSync(nearestExisting(path), constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
