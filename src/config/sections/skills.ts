export const skillsSettings = {};
