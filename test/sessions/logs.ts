import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { logPath, storedIds } from "../../src/session/format.ts";

export const prefix = { system: "Be brief.", tools: [], project: "" };

export function storeIn(space) {
  const notices = [];
  const emit = (event) => void notices.push(event.text);
  return { home: space.home, project: space.cwd, saving: true, freshPrefix: () => prefix, emit, notices };
}

export const user = (text) => ({ type: "user", text });
export const assistant = (text, calls = []) => ({
  type: "assistant",
  text,
  thinking: "",
  calls,
  stop: "done",
});
export const result = (callId, text) => ({ type: "result", callId, name: "read", ok: true, text });
export const readCall = (id) => ({ id, name: "read", arguments: "{}" });

export function plantLog(space, id, content) {
  const path = logPath(space.home, id);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** The id, path and text of the only session in a workspace. */
export function onlyLog(space) {
  const ids = storedIds(space.home);
  if (ids.length !== 1) {
    throw new Error(`expected one session, found ${ids.length}`);
  }
  const path = logPath(space.home, ids[0]);
  return { id: ids[0], path, text: readFileSync(path, "utf8") };
}
