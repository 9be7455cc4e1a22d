/** The differences between two texts that a source overlooks when it compares them. */
export interface Collation {
  ignoresCase?: true;
  /** On Latin letters. */
  ignoresAccents?: true;
  ignoresTrailingBlanks?: true;
}
