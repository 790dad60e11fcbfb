export const worktreeSettings = {};
