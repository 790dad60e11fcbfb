/** Where plank's worktrees lie in a repository. */
export const WORKTREES_FOLDER = ".plank/worktrees";

export interface Worktree {
  name: string;
  /** Both are real paths. `root` is the checkout that holds the worktree. */
  root: string;
  path: string;
}

export function worktreeNamed(root: string, name: string): Worktree {
  return { name, root, path: `${root}/${WORKTREES_FOLDER}/${name}` };
}

/** The worktree that a real path lies in, going by its name alone. */
export function worktreeAt(path: string): Worktree | undefined {
  const [, root, name] = /^(.+)\/\.plank\/worktrees\/([^/]+)/s.exec(path) ?? [];
  return root === undefined || name === undefined ? undefined : worktreeNamed(root, name);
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
