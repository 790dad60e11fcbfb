export const imagesSettings = {};
