// A session notes its model or server, and goes back to it when it is resumed.
import type { Configured } from "../../config/configured.ts";
import type { SettingKey, SettingValue } from "../../config/schema.ts";
import { type Origin, setSetting } from "../../config/store.ts";
import { parseJsonObject } from "../../core/json.ts";
import { flatLine } from "../../core/text.ts";
import { normaliseBaseUrl, shownUrl } from "../../engine/hosted/address.ts";
import { findSession, listSessions } from "../../session/catalog.ts";
import { logPath } from "../../session/format.ts";
import { Log } from "../../session/log.ts";
import { MODEL_STATE, type Provider, type Target, loggedAddress, readTarget } from "./target.ts";

const ORIGIN: Origin = { kind: "run", name: "the resumed session" };

/** Runs before the features are made, which read these settings. Flags and variables win over the session. */
export async function restoreModel(configured: Configured): Promise<void> {
  const { commandLine, home, projectRoot, origins } = configured;
  const isGiven = (key: SettingKey) => origins[key]?.kind === "flag" || origins[key]?.kind === "variable";
  if (isGiven("engine.model") || isGiven("provider.name") || isGiven("provider.baseUrl")) {
    return;
  }
  const typed = commandLine.value("resume");
  const id =
    typed === undefined ? listSessions(home, projectRoot).next().value?.id : findSession(home, typed);
  const target = id === undefined ? undefined : lastModelOf(home, id);
  if (target?.provider !== undefined) {
    const model = isGiven("provider.model") ? configured.settings["provider.model"] : target.model;
    restoreServer(configured, { ...target, provider: target.provider, model });
  } else if (target?.model !== undefined && !isGiven("provider.model")) {
    await restoreLocal(configured, target.model);
  }
}

/** The last one noted, on any branch. A search spares parsing a long log twice: inside a text, quotes are escaped. */
function lastModelOf(home: string, id: string): Target | undefined {
  try {
    using log = new Log(logPath(home, id));
    const marker = `"type":"state","key":"${MODEL_STATE}"`;
    const line = log
      .load()
      .linesBackward()
      .find(({ text }) => text.includes(marker));
    return line && readTarget(parseJsonObject(line.text)?.value);
  } catch {
    // Opening the session reports why it cannot be read.
    return undefined;
  }
}

/** A model that has been deleted is not downloaded again unasked. */
async function restoreLocal(configured: Configured, reference: string): Promise<void> {
  const { locateModel } = await import("./locate.ts");
  const { findDownloaded } = await import("../../engine/local/models/locate.ts");
  const { signal } = new AbortController();
  const finding = reference.startsWith("hf:")
    ? findDownloaded(configured.home, reference, signal)
    : locateModel(configured, reference, signal);
  if (await finding.catch(() => undefined)) {
    apply(configured, { "provider.name": undefined, "engine.model": reference });
  } else {
    const text = `This session ran on ${flatLine(reference)}, which is gone or damaged.`;
    configured.warn(text);
  }
}

/** A log can come from anyone, so the key goes along only to the server that the user's own settings name. */
function restoreServer(configured: Configured, target: Target & { provider: Provider }): void {
  const { settings, emit } = configured;
  const { provider, baseUrl, model } = target;
  const isTheirProvider = (settings["provider.name"] ?? provider) === provider;
  apply(configured, { "provider.name": provider, "provider.model": model });
  configured.addressedTo = provider;
  if (isTheirProvider && loggedAddress(settings["provider.baseUrl"]) === baseUrl) {
    return;
  }
  apply(configured, { "provider.baseUrl": baseUrl });
  // The provider's own service is where its key belongs, unless the settings send that key elsewhere.
  if (!isTheirProvider && baseUrl === undefined) {
    return;
  }
  configured.keylessAddresses = new Set([baseUrl]);
  const address = baseUrl && shownUrl(normaliseBaseUrl(baseUrl, provider));
  const variable = `${provider.toUpperCase()}_API_KEY`;
  const flags = `--provider ${provider}${address ? " and --base-url" : ""}`;
  const withheld = process.env[variable] ? ` ${variable} is not sent there unless you pass ${flags}.` : "";
  emit({ type: "notice", text: `Using this session's server, ${address ?? provider}.${withheld}` });
}

function apply(configured: Configured, changes: Partial<Configured["settings"]>): void {
  for (const [key, value] of Object.entries(changes) as [SettingKey, SettingValue][]) {
    if (configured.settings[key] !== value) {
      setSetting(configured, key, value, ORIGIN);
    }
  }
}
