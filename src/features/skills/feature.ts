import { join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import { realUserHome } from "../../platform/paths.ts";
import { standingFolder } from "../../platform/standing-folder.ts";
import { callMatcher } from "./call-matcher.ts";
import { Library, type SkillFolder } from "./library.ts";
import { type Skills, skillsFeature } from "./skills.ts";

export function wireSkills(host: Host): Skills {
  if (!host.settings["skills.enabled"]) {
    const run = async () => "Skills are off: skills.enabled is false.";
    return {
      commands: [{ name: "skills", summary: "List the skills", immediate: true, run }],
      skills: () => [],
    };
  }
  const library = new Library({
    folders: () => skillFolders(host.home, standingFolder(host.projectRoot)),
    mayRead: (path) => host.mayRead(path),
    warn: (text) => host.emit({ type: "notice", level: "warning", text }),
  });
  return skillsFeature({ library, hasTools: host.settings["tools.enabled"], matcher: callMatcher(host) });
}

function skillFolders(home: string, projectRoot: string): SkillFolder[] {
  const userHome = realUserHome();
  const shared = projectRoot === userHome ? undefined : join(projectRoot, ".agents");
  const inProject = [shared ?? [], projectFolder(home, projectRoot) ?? []].flat();
  return [
    { path: join(userHome, ".agents", "skills") },
    { path: join(home, "skills") },
    ...inProject.map((folder) => ({ path: join(folder, "skills"), project: projectRoot })),
  ];
}
