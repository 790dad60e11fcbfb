import { oneOf, optional, text } from "../setting.ts";

export const providerSettings = {
  "provider.name": optional(
    oneOf("openai", "anthropic"),
    "Use a server instead of a local model.",
    "trusted",
  ),
  "provider.baseUrl": optional(text, "The server's address.", "trusted"),
  "provider.model": optional(text, "The model to ask the server for."),
};
