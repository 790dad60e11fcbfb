export const planningSettings = {};
