// Not TypeScript: this package's types pull in the browser's, which would replace Bun's across the project.
import { common, createEmphasize } from "emphasize";

export const highlighter = createEmphasize(common);
