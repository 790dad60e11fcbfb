export const documentsSettings = {};
