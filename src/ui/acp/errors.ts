// Editors show an error's message, so each carries plank's own sentence and nothing before it.
import { RequestError } from "@agentclientprotocol/sdk";
import { EXIT, Failure, describeError } from "../../core/failure.ts";

const CODE = { invalidParams: -32602, internal: -32603, notFound: -32002 };

export function badRequest(message: string): RequestError {
  return new RequestError(CODE.invalidParams, message);
}

export function notFound(message: string): RequestError {
  return new RequestError(CODE.notFound, message);
}

export function asRequestError(error: unknown): RequestError {
  const usage = error instanceof Failure && error.exitStatus === EXIT.usage;
  return new RequestError(usage ? CODE.invalidParams : CODE.internal, describeError(error));
}
