export const subagentSettings = {};
