const SECRET_PATHS = [
  /\/\.env(\.[^/]*)?$/,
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

const PUBLIC_ENDINGS = /\.(example|sample|template|dist|defaults|pub)$/;

/** Judges by the name alone, so that no file is opened to find out. */
export function isLikelySecret(path: string): boolean {
  const lowered = path.toLowerCase();
  return !PUBLIC_ENDINGS.test(lowered) && SECRET_PATHS.some((pattern) => pattern.test(lowered));
}
