export const contextSettings = {};
