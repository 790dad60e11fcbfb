import { homedir } from "node:os";
import { join } from "node:path";
import { type JsonEntry, entriesOf, readJsonDocument } from "../../config/jsonc.ts";
import { projectFolder } from "../../config/layers.ts";
import { flag, textList } from "../../config/setting.ts";
import type { Origin } from "../../config/store.ts";
import { describeError } from "../../core/failure.ts";
import { foldName, nearestWord } from "../../core/text.ts";

interface SandboxFile {
  enabled: boolean | undefined;
  network: boolean;
  /** Absolute. */
  writablePaths: string[];
  excludedCommands: string[];
  warnings: string[];
}

export interface SandboxSettings extends SandboxFile {
  /** The file that decided `enabled`. */
  origin: Origin;
  /** The project insists on the sandbox. */
  required: boolean;
}

const KEYS = ["enabled", "network", "writablePaths", "excludedCommands"] as const;

/** The user's `sandbox.json`, tightened by the project's. */
export function loadSandboxSettings(home: string, projectRoot: string): SandboxSettings {
  const userFile = join(home, "sandbox.json");
  const user = readSandboxFile(userFile);
  const folder = projectFolder(home, projectRoot);
  if (folder === undefined) {
    return { ...user, origin: { kind: "user", name: userFile }, required: false };
  }
  const projectFile = join(folder, "sandbox.json");
  const project = readSandboxFile(projectFile);
  const loosening = [
    ...(project.enabled === false ? ["enabled"] : []),
    ...(["writablePaths", "excludedCommands"] as const).filter((key) => project[key].length > 0),
  ];
  const ignored = loosening.map(
    (key) => `${projectFile}: ${key} is ignored, because a project can only tighten; set it in ${userFile}`,
  );
  const required = project.enabled === true;
  return {
    ...user,
    network: user.network && project.network,
    warnings: [...user.warnings, ...project.warnings, ...ignored],
    origin: required ? { kind: "project", name: projectFile } : { kind: "user", name: userFile },
    required,
  };
}

function readSandboxFile(path: string): SandboxFile {
  const file: SandboxFile = {
    enabled: undefined,
    network: true,
    writablePaths: [],
    excludedCommands: [],
    warnings: [],
  };
  try {
    const entries = entriesOf(readJsonDocument(path).root, () => true).filter(({ value }) => value !== null);
    const problems = entries.flatMap((entry) => applyEntry(file, entry));
    return { ...file, warnings: problems.map((problem) => `${path}: ${problem}`) };
  } catch (error) {
    const warning = `${describeError(error)}; until that is fixed, commands are confined and have no network`;
    return { ...file, enabled: true, network: false, warnings: [warning] };
  }
}

/** Returns what was wrong. Whatever cannot be read takes its strictest value. */
function applyEntry(file: SandboxFile, { name, value }: JsonEntry): string[] {
  const key = KEYS.find((candidate) => foldName(candidate) === foldName(name));
  if (key === "writablePaths" || key === "excludedCommands") {
    const items = textList.schema.safeParse(value).data;
    if (items === undefined) {
      return [`${key} is ${JSON.stringify(value)}, expected ${textList.expected}; it is ignored`];
    }
    return items.map((item) => item.trim()).flatMap((item) => addItem(file, key, item));
  }
  const setting = key && flag.schema.safeParse(value).data;
  if (key !== undefined && setting !== undefined) {
    file[key] = setting;
    return [];
  }
  const problem = key
    ? `${key} is ${JSON.stringify(value)}, expected ${flag.expected}`
    : `unknown key ${name}, expected one of ${KEYS.join(", ")}`;
  const meant = nearestWord(name.slice(0, 100), [...KEYS]);
  if (meant === "enabled") {
    file.enabled = true;
    return [`${problem}; the sandbox stays on`];
  }
  if (meant === "network" || /network|offline|^sandbox$/i.test(name)) {
    file.network = false;
    return [`${problem}; the network is closed to commands`];
  }
  return [problem];
}

/** A relative path would let each project decide, with a link, what it opens. */
function addItem(file: SandboxFile, key: "writablePaths" | "excludedCommands", item: string): string[] {
  if (key === "excludedCommands") {
    file.excludedCommands.push(item.replaceAll("\u00a0", " "));
    return [];
  }
  const path = item.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, homedir).replace(/\/\*{1,2}$/, "/");
  if (!path.startsWith("/") || /[\0*]/.test(path)) {
    return [
      `writablePaths has ${JSON.stringify(item)}, expected a folder that starts with / or ~/; it is ignored`,
    ];
  }
  file.writablePaths.push(path);
  return [];
}
