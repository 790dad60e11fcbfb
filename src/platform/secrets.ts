export const MASK = "[secret]";

const KEY_BEGINS = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----$/;
const KEY_BODY = /^(\s*[+-]?\s*)[A-Za-z0-9+/]+={0,2}$/;
const KEY_HEADER = /^\s*(?:[A-Za-z-]+: .*)?$/;

const SECRET_NAME = /(?:^|_)(?:API_?KEY|ACCESS_KEY|PRIVATE_KEY|SECRET(?:_KEY)?|TOKEN|PASSWORD|PASSWD)$/;
const SHORTEST_SECRET = 8;

/** What secretlint has no rule for. In each, group 1 is kept and the rest is the secret. */
const PATTERNS = [
  /()\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,2000}/g,
  /()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /()\bAIza[\w-]{35}\b/g,
  /()\bsk-(?=[A-Za-z_-]{0,64}\d)[\w-]{32,256}/g,
  /(\bBearer )(?=[A-Za-z._~+/-]{0,64}\d)[\w.~+/-]{16,}=*/g,
  /(\bAuthorization: Basic )[A-Za-z0-9+/]{12,}=*/gi,
  /(:\/\/[^\s:/@]{0,100}:)[^\s/@${}<>]{3,200}(?=@[\w[])/g,
  // A digit tells a value from the code that fetches one, which the model has to be able to read and edit.
  /((?:API_?KEY|ACCESS_KEY|PRIVATE_KEY|SECRET(?:_KEY)?|TOKEN|PASSWORD|PASSWD)["']? ?[=:] ?["']?)(?=[A-Za-z_+/!@#%^*~-]{0,64}\d)[\w+/!@#%^*~=-][\w+/!@#$%^*~=.-]{7,512}(?=["'\s,;&]|$)/g,
];

/** Something that each of secretlint's rules needs in order to match. Loading it costs more than most commands. */
const LINT_HINT =
  /\b(?:gh[pousr]_|github_pat_|glpat-|glc_|glsa_|npm_\w{36}|xox[abopr]-|xapp-|sk-ant-|gsk_|hf_\w{34}|lin_api_|ntn_|SG\.|shp(?:pa|ca|at|ss)_|[sr]k_(?:live|test)_|ops_ey|hv[sbr]\.|vc[piark]_|dapi[\da-fA-F]{32}|dckr_pat_|figd_|cf(?:k|ut|at)_|tskey-)|_authToken=|hooks\.slack\.com|PRIVATE KEY|[Ss]ecret_?[Aa]ccess_?[Kk]ey/;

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
    if (LINT_HINT.test(masked)) {
      const { maskWithSecretlint } = await import("./secretlint.ts");
      masked = await maskWithSecretlint(masked, MASK);
    }
    return PATTERNS.reduce((result, pattern) => result.replaceAll(pattern, `$1${MASK}`), masked);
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
function looksGenerated(value: string): boolean {
  return value.length >= SHORTEST_SECRET && /\d|.{20}/.test(value) && !value.startsWith("/");
}
