export const codeGraphSettings = {};
