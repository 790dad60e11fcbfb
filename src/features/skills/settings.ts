import { flag, onlyOff, setting } from "../../config/setting.ts";

export const skillsSettings = {
  "skills.enabled": setting(flag, true, "Offer skills, the built-in ones too.", onlyOff),
};
