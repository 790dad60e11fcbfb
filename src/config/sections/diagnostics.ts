export const diagnosticsSettings = {};
