export const embeddingSettings = {};
