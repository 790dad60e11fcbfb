import { decimal, integer, oneOf, optional, setting, text } from "../config/setting.ts";

export const providerSettings = {
  "provider.name": optional(
    oneOf("openai", "anthropic"),
    "Use a server instead of a local model.",
    "trusted",
  ),
  "provider.baseUrl": optional(text, "The server's address.", "trusted"),
  "provider.model": optional(text, "The model to ask the server for. By default the only one it serves."),
  "provider.retries": setting(integer(0, 20), 3, "How often to try again when a server is busy or failing."),
  "provider.timeoutSec": setting(
    decimal(0.1, 86_400),
    1800,
    "How long a server may stay silent before plank gives up.",
  ),
};
