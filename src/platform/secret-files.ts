// Which files hold secrets, and the values in those that lie near the work.
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../core/failure.ts";
import { readSmallText, stampOf } from "./files/entry.ts";
import { expandHome, findProjectRoot, listEntries, listFolder } from "./paths.ts";
import { type FileSecrets, looksGenerated, looksRandom, rememberSecrets } from "./secrets.ts";

const SECRET_PATHS = [
  /\/\.env([._-][^/]*)?$/,
  /\.env$/,
  /\/(\.envrc|\.netrc|\.pgpass|\.pypirc|\.git-credentials|\.htpasswd|\.vault-token)$/,
  /\/id_(rsa|dsa|ecdsa|ed25519)[\w-]*$/,
  /\.(pem|key|p12|pfx|ppk|jks|keystore)$/,
  /\/\.ssh\/(?!(config|known_hosts|authorized_keys)$)/,
  /\/\.(gnupg|azure)\//,
  /\/\.aws\/(credentials$|sso\/|cli\/)/,
  /\/\.config\/(gcloud\/|gh\/hosts\.yml$)/,
  /\/\.(kube\/config|docker\/config\.json|cargo\/credentials(\.toml)?|cache\/huggingface\/token)$/,
  /\/(credentials|service[-_]account[^/]*|client_secret[^/]*)\.json$/,
  /^\/etc\/g?shadow$/,
  // plank's own environment holds the provider keys.
  /^\/proc\/.*\/environ$/,
];

/** As one pattern, since every name in a folder is tried after each call. */
const SECRET_PATH = new RegExp(SECRET_PATHS.map(({ source }) => source).join("|"));
const PUBLIC_ENDINGS =
  /[._-](example|sample|template|dist|defaults|pub)$|[/._-](example|sample|template)\.env$/;

/** Most of these hold only settings, so they may be read, with their tokens masked. */
const MIXED_PATH = /\/\.(npmrc|yarnrc\.yml)$/;
const IN_HOME = [
  ".npmrc",
  ".netrc",
  ".pypirc",
  ".git-credentials",
  ".aws/credentials",
  ".config/gh/hosts.yml",
];
const SKIPPED_FOLDER = /^(?:\..*|node_modules|vendor|venv|target|build|dist|__pycache__)$/;
/** The first command waits for this walk. */
const MOST_WALKED_FOLDERS = 200;
const MOST_NAMED_WORDS = 200;
const MOST_FILE_BYTES = 65_536;

const ASSIGNMENT = /^[\s#]*(?:export\s+)?(([^\s=]+)\s*=\s*(.+)|"?([\w.-]+)"?:\s+(.+))/;
const SECRET_NAME =
  /secret|passw|credential|(?:key|token|auth|salt)(?![a-z])|(?<![a-z])(?:pass|pwd|pw|pin)(?![a-z])/i;
/** As in a URL, and in `.netrc`. */
const PASSWORD = /(?<=:\/\/[^\s:/@]*:)[^\s/@]+(?=@)|(?<=(?:^|\s)password\s+)[^\s=]\S+/g;
/** A switch, a path, or the name of another variable. */
const NO_VALUE = /^(?:|true|false|null|\d{1,3}|[{[]|(?:\$\{|[.~]*\/).*|\$[A-Z_]+)$/i;
/** Under a name that is no secret's, these are settings: `production`, `8080`, `eu-west-1`, an address. */
const SETTING = /^(?:[\w.-]{1,11}|[a-z]+:\/\/[^?]*)$/;

/** For each working folder, the folders beneath it that held such a file when it was first looked at. */
const holders = new Map<string, string[]>();
const stamps = new Map<string, string>();

/** Judges by the name alone, so that no file is opened to find out. */
export function isLikelySecret(path: string): boolean {
  const lowered = path.toLowerCase();
  return SECRET_PATH.test(lowered) && !PUBLIC_ENDINGS.test(lowered);
}

/** Has the values masked from now on that lie in secret files around `cwd`, or in those that `command` names. */
export function learnSecrets(cwd: string, command = ""): void {
  const folders = holders.get(cwd) ?? [...new Set([cwd, findProjectRoot(cwd), ...findHolders(cwd)])];
  holders.set(cwd, folders);
  const named = command.split(/[\s"'<>|;&()=]+/, MOST_NAMED_WORDS);
  const paths = [
    ...folders.flatMap(pathsIn),
    ...named.map((word) => resolve(cwd, expandHome(word))),
    ...IN_HOME.map((name) => join(homedir(), name)),
  ];
  for (const path of paths.filter(holdsSecrets)) {
    const stamp = stampOf(path);
    if (stamps.get(path) !== stamp) {
      stamps.set(path, stamp);
      rememberSecrets(secretsIn(textOf(path), examplesBeside(path)));
    }
  }
}

function holdsSecrets(path: string): boolean {
  return isLikelySecret(path) || MIXED_PATH.test(path);
}

function pathsIn(folder: string): string[] {
  return listFolder(folder).map((name) => `${folder}/${name}`);
}

function textOf(path: string): string {
  return orUndefined(() => readSmallText(path, MOST_FILE_BYTES)) ?? "";
}

function examplesBeside(path: string): string {
  const isExample = (other: string) => /env[^/]*$/.test(other) && PUBLIC_ENDINGS.test(other);
  return pathsIn(dirname(path)).filter(isExample).map(textOf).join("\n");
}

/** The nearest folders come first. */
function findHolders(root: string): string[] {
  const queue = [root];
  const found: string[] = [];
  for (const folder of queue) {
    const entries = listEntries(folder);
    const inner = entries.filter((entry) => entry.isDirectory() && !SKIPPED_FOLDER.test(entry.name));
    queue.push(...inner.slice(0, MOST_WALKED_FOLDERS - queue.length).map(({ name }) => join(folder, name)));
    if (entries.some((entry) => !entry.isDirectory() && holdsSecrets(`${folder}/${entry.name}`))) {
      found.push(folder);
    }
  }
  return found;
}

/** What `examples` shows too is public, such as `API_KEY=your-key-goes-right-here`. */
export function secretsIn(text: string, examples = ""): FileSecrets {
  const shown = new Set(examples.split(/\r?\n/));
  // Certificates are public and long, and a private key is known by its first line.
  const lines = text.replaceAll(/^-----BEGIN [^]*?^-----END /gm, "").split(/\r?\n/);
  const secrets: FileSecrets = { values: [], assignments: [] };
  for (const line of lines.filter((candidate) => !shown.has(candidate))) {
    const [, written = "", ...parts] = ASSIGNMENT.exec(line) ?? [];
    const [name = "", rest = ""] = parts.filter((part) => part !== undefined);
    const value = /^(["'`])(.*?)(?<!\\)\1/.exec(rest)?.[2] ?? rest.replace(/(?:^|\s)#.*/, "").trim();
    const isNamed = SECRET_NAME.test(name);
    const words = (rest || line).match(/[\w+/-]{16,}={0,2}/g) ?? [];
    const declared = [...(line.match(PASSWORD) ?? []), ...(isNamed ? [value] : [])];
    secrets.values.push(
      ...declared.filter(
        (found) => looksGenerated(found) && !NO_VALUE.test(found) && !/^[\d_]+$/.test(found),
      ),
      ...words.filter(looksRandom),
    );
    if (!NO_VALUE.test(value) && (isNamed || !SETTING.test(value))) {
      const start = written.indexOf(value, written.length - rest.length);
      secrets.assignments.push({ lead: written.slice(0, start), value });
    }
  }
  return secrets;
}
