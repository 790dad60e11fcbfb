export const indexSettings = {};
