import { Failure } from "../../core/failure.ts";

const LONGEST_URL = 8000;

/**
 * The URL that `text` stands for, or why it cannot be visited. Parsing also brings odd spellings of an
 * address, such as `0x7f.1`, to the one form that the rules and the address check see.
 */
export function parseWebUrl(text: string, base?: URL): URL | Failure {
  if (text.length > LONGEST_URL) {
    return new Failure(`the URL is longer than ${LONGEST_URL} characters.`);
  }
  const url = base
    ? URL.parse(text, base.href)
    : URL.parse(withScheme(text.trim().replace(/^<(.*)>$/, "$1")));
  if (url === null) {
    return new Failure(
      `${JSON.stringify(text.slice(0, 200))} is not a URL. Give one that starts with https://.`,
    );
  }
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    return new Failure("only http and https URLs can be visited. Use read for a file.");
  }
  if (url.username !== "" || url.password !== "") {
    return new Failure("a URL with a user name or password in it is not visited.");
  }
  return url;
}

/** Models often leave the scheme out. A host with a port is most likely a development server. */
function withScheme(text: string): string {
  if (/^([\w.-]+|\[[\da-f:.]+\]):\d+([/?#]|$)/i.test(text)) {
    return `http://${text}`;
  }
  return /^[^\s:/.]+(\.[^\s:/.]+)+([/?#]|$)/.test(text) ? `https://${text}` : text;
}

/** The host name without an IPv6 address's brackets or a name's last dot. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[(.*)\]$/, "$1").replace(/\.$/, "");
}

export function portOf({ port, protocol }: URL): string {
  return port || (protocol === "https:" ? "443" : "80");
}
