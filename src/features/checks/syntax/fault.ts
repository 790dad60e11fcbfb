/** Something that a parser objects to. Offsets are into text with LF line endings. */
export interface Fault {
  offset: number;
  /** Where the text in doubt ends, when that is more than a token. */
  end?: number;
  message: string;
}
