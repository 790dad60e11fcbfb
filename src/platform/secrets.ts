export const MASK = "[secret]";
export const MASK_NOTICE = `[plank shows ${MASK} in place of a real value. Never write it to a file]`;

export interface FileSecrets {
  /** Unusual enough to be masked wherever they appear. */
  values: string[];
  /** A value such as `postgres` is masked only after its `lead`, such as `DB_PASSWORD=`. */
  assignments: { lead: string; value: string }[];
}

const KEY_BEGINS = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----$/;
const KEY_BODY = /^(\s*[+-]?\s*)[A-Za-z0-9+/]+={0,2}$/;
const KEY_HEADER = /^\s*(?:[A-Za-z-]+: .*)?$/;

const SECRET_NAME = /(?:^|_)(?:API_?KEY|ACCESS_KEY|PRIVATE_KEY|SECRET(?:_KEY)?|TOKEN|PASSWORD|PASSWD)$/;
const SHORTEST_SECRET = 8;

/** What secretlint has no rule for. In each, group 1 is kept and the rest is the secret. */
const FORMATS = [
  /()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /()\bAIza[\w-]{35}\b/g,
  /()\bsk-(?=[A-Za-z_-]{0,64}\d)[\w-]{32,256}/g,
  /(:\/\/[^\s:/@]{0,100}:)[^\s/@${}<>]{3,200}(?=@[\w[])/g,
];

/** Tests make up values of these shapes, so each is a secret only outside a test's comparison, and if `holds`. */
const GUESSES: { pattern: RegExp; holds?: (value: string, lead: string) => boolean }[] = [
  { pattern: /()\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,2000}/g },
  { pattern: /(\bBearer )[\w.~+/-]{16,}=*/g, holds: looksRandom },
  { pattern: /(\bAuthorization: Basic )[A-Za-z0-9+/]{12,}=*/gi },
  {
    pattern:
      /((?:API_?KEY|ACCESS_KEY|PRIVATE_KEY|SECRET(?:_KEY)?|TOKEN|PASSWORD|PASSWD)["']? ?[=:] ?["']?)(?=[A-Za-z_+/!@#%^*~-]{0,64}\d)[\w+/!@#%^*~=-][\w+/!@#$%^*~=.-]{7,512}(?=["'\s,;&]|$)/g,
    holds: isAssignedSecret,
  },
];
/** How test runners and their assertions word the two sides. */
const COMPARISON =
  /\b(?:[Aa]ssert\w*|[Ee]xpect(?:ed)?|Received|[Aa]ctual|want|got)\b|^E {2}|^\s*(?:left|right):/;
const LONGEST_COMPARISON = 300;
const NUMBER = /^-?(?:0x[\da-f_]+|[\d_.]+(?:e\d+)?)[a-z]{0,3}$/i;
/** Each costs a pass over all output. */
const MOST_REMEMBERED = 1000;

/** From secret files. A value stays a secret after its file has changed, and in every session of this process. */
const fileValues = new Set<string>();
const fileAssignments = new Map<string, RegExp>();

/** Something that each of secretlint's rules needs in order to match. Loading it costs more than most commands. */
const LINT_HINT =
  /\b(?:gh[pousr]_|github_pat_|glpat-|glc_|glsa_|npm_\w{36}|xox[abopr]-|xapp-|sk-ant-|gsk_|hf_\w{34}|lin_api_|ntn_|SG\.|shp(?:pa|ca|at|ss)_|[sr]k_(?:live|test)_|ops_ey|hv[sbr]\.|vc[piark]_|dapi[\da-fA-F]{32}|dckr_pat_|figd_|cf(?:k|ut|at)_|tskey-)|_authToken=|hooks\.slack\.com|PRIVATE KEY|[Ss]ecret_?[Aa]ccess_?[Kk]ey/;

export function rememberSecrets({ values, assignments }: FileSecrets): void {
  values.slice(0, MOST_REMEMBERED - fileValues.size).forEach((value) => fileValues.add(value));
  for (const { lead, value } of assignments.slice(0, MOST_REMEMBERED - fileAssignments.size)) {
    const pattern = `(?<!\\w)(${RegExp.escape(lead)})${RegExp.escape(value)}(?=["'\`]?,?\\s*(?:#|$))`;
    fileAssignments.set(lead + value, new RegExp(pattern, "gm"));
  }
}

/** Masks the values of secret files, and guesses at nothing, so it is safe on source code. */
export function maskFileValues(text: string): string {
  // The longest first, since one may hold another.
  const present = [...fileValues].filter((value) => text.includes(value));
  return present
    .sort((left, right) => right.length - left.length)
    .reduce((result, value) => result.replaceAll(value, MASK), text);
}

function maskAssignments(text: string): string {
  return [...fileAssignments].reduce(
    (result, [written, pattern]) =>
      result.includes(written) ? result.replace(pattern, `$1${MASK}`) : result,
    text,
  );
}

function maskGuesses(text: string): string {
  return GUESSES.reduce(
    (result, { pattern, holds = () => true }) =>
      result.replaceAll(pattern, (found, lead: string, offset: number) => {
        const line =
          result
            .slice(Math.max(0, offset - LONGEST_COMPARISON), offset)
            .split("\n")
            .at(-1) ?? "";
        return holds(found.slice(lead.length), lead) && !COMPARISON.test(line) ? lead + MASK : found;
      }),
    text,
  );
}

/** The model has to be able to read and edit the code that computes a secret, and a limit such as `MAX_TOKEN`. */
function isAssignedSecret(value: string, lead: string): boolean {
  const isPassword = /^(?:PASSW|SECRET)/.test(lead);
  if (NUMBER.test(value)) {
    return isPassword && !lead.endsWith(" ");
  }
  const mayBeName = (lead.endsWith(" ") ? /^[A-Za-z_][\w.]*$/ : /^(?:[a-z]+\d{0,3}_)+[a-z]*\d{0,3}$/).test(
    value,
  );
  const isQuoted = /["']$/.test(lead);
  // In quotes it is a secret's own text, but a parser's or a test's token is none.
  return looksRandom(value) || (isQuoted ? !lead.startsWith("TOKEN") : !mayBeName);
}

/** Masks recognised secrets in one stream of whole lines. */
export class SecretMasker {
  #values: string[];
  #inKey = false;

  /** The values of `environment` that have a secret's name are masked wherever they appear. */
  constructor(environment: Record<string, string | undefined>) {
    this.#values = Object.keys(environment)
      .filter((name) => SECRET_NAME.test(name))
      .map((name) => environment[name] ?? "")
      .filter(looksGenerated);
  }

  async mask(lines: string): Promise<string> {
    return this.maskFragment(this.#maskKeys(lines));
  }

  /** Masks text that is not the stream's next part. */
  async maskFragment(text: string): Promise<string> {
    let masked = this.#values.reduce((result, value) => result.replaceAll(value, MASK), text);
    masked = maskFileValues(maskAssignments(masked));
    if (LINT_HINT.test(masked)) {
      const { maskWithSecretlint } = await import("./secretlint.ts");
      masked = await maskWithSecretlint(masked, MASK);
    }
    return maskGuesses(FORMATS.reduce((result, pattern) => result.replaceAll(pattern, `$1${MASK}`), masked));
  }

  /** Line by line, because a key may span chunks or be cut short by `head`. */
  #maskKeys(lines: string): string {
    if (!this.#inKey && !lines.includes("PRIVATE KEY")) {
      return lines;
    }
    return lines.replaceAll(/[^\n]+/g, (line) => {
      if (this.#inKey && KEY_BODY.test(line) && (line.length >= 20 || line.endsWith("="))) {
        return line.replace(KEY_BODY, `$1${MASK}`);
      }
      this.#inKey = KEY_BEGINS.test(line) || (this.#inKey && KEY_HEADER.test(line));
      return line;
    });
  }
}

/** A word such as `postgres` or `password` would be masked in ordinary output too. */
export function looksGenerated(value: string): boolean {
  return value.length >= SHORTEST_SECRET && /\d|.{20}/.test(value) && !value.startsWith("/");
}

/** A name has a number or two, as `sha256_digest` does. A key keeps changing between letters and digits. */
export function looksRandom(value: string): boolean {
  const changes = value.match(/[A-Za-z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0;
  const humps = value.match(/[a-z](?=[A-Z])/g)?.length ?? 0;
  const isLongRun = /[A-Za-z\d]{20}/.test(value) && changes + humps >= value.length / 5;
  return (
    changes >= Math.max(5, value.length / 8) || isLongRun || (/[A-Za-z\d]{32}/.test(value) && changes > 2)
  );
}
