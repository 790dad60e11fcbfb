/** Lines start at 1, and a range includes both ends. */
export interface Definition {
  name: string;
  /** As a programmer would say it: function, method, class, struct, constant, … */
  kind: string;
  /** The whole definition, with its decorators and the comment above it. */
  startLine: number;
  endLine: number;
  /** The definitions inside it, in order. */
  children: Definition[];
}

/** Finds the top-level definitions of a file. Undefined when its language is unknown, or parsing gave up. */
export type Outliner = (path: string, text: string) => Promise<Definition[] | undefined>;
