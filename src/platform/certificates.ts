import { errorCode } from "../core/failure.ts";

const UNKNOWN_SIGNER = /SELF_SIGNED|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|CERT_UNTRUSTED/;

/** What to do about a connection that failed over the server's certificate, if that is the cause. */
export function certificateAdvice(error: unknown): string | undefined {
  const code = errorCode(error) ?? "";
  if (UNKNOWN_SIGNER.test(code)) {
    return "To trust its certificate, set NODE_EXTRA_CA_CERTS to a PEM file of it, or of the authority that signed it.";
  }
  return code.includes("CERT") ? "Its certificate must be in date, and must name this host." : undefined;
}
