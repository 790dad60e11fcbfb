/** Where plank's worktrees lie in a repository, unless `worktree.dir` is set. */
export const WORKTREES_FOLDER = ".plank/worktrees";

export interface Worktree {
  name: string;
  /** Both are real paths. `root` is the checkout that the worktree was made from. */
  root: string;
  path: string;
}

/** The checkout of each folder of worktrees that lies outside it, where no path can tell. */
const outerFolders = new Map<string, string>();

export function addOuterFolder(folder: string, root: string): void {
  outerFolders.set(folder, root);
}

export function worktreeNamed(root: string, name: string, folder = `${root}/${WORKTREES_FOLDER}`): Worktree {
  return { name, root, path: `${folder}/${name}` };
}

export function liesOutside({ root, name, path }: Worktree): boolean {
  return path !== worktreeNamed(root, name).path;
}

/** The innermost worktree that a real path lies in. It goes by names, and looks at no file. */
export function worktreeAt(path: string): Worktree | undefined {
  const [, root, name] = /^(.+)\/\.plank\/worktrees\/([^/]+)/s.exec(path) ?? [];
  let found = root === undefined || name === undefined ? undefined : worktreeNamed(root, name);
  for (const [folder, checkout] of outerFolders) {
    const [entry] = path.startsWith(`${folder}/`) ? path.slice(folder.length + 1).split("/") : [];
    if (entry && folder.length >= (found?.path.length ?? 0)) {
      found = worktreeNamed(checkout, entry, folder);
    }
  }
  return found;
}

/** The same file in the main checkout. A path in no worktree stands for itself. */
export function inMainCheckout(path: string): string {
  const worktree = worktreeAt(path);
  return worktree === undefined ? path : worktree.root + path.slice(worktree.path.length);
}

/** Whether `other` is the project itself, or one of its worktrees. */
export function belongsTo(project: string, other: string): boolean {
  return other === project || worktreeAt(other)?.root === project;
}

export function branchOf({ name }: Worktree): string {
  return `worktree-${name}`;
}
