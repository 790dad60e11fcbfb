const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH_NAME =
  /\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b/i;
const TIME_OF_DAY = /[T ,]+\d{1,2}:\d\d(?::[\d.]+)? ?(?:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?$/i;

export const ISO_DATE = /^\d{4}-\d\d-\d\d$/;

/** The day on the user's own clock. */
export function today(): string {
  const now = new Date();
  return iso(now.getFullYear(), now.getMonth() + 1, now.getDate()) ?? "";
}

/** A date as YYYY-MM-DD. One that could be read two ways, such as 01/02/2026, stays as it was written. */
export function readDate(written: string): string | undefined {
  const text = written.trim().replace(TIME_OF_DAY, "");
  const named = MONTH_NAME.exec(text)?.[0];
  if (named !== undefined) {
    return withNamedMonth(text.replace(named, " "), MONTHS.indexOf(named.slice(0, 3).toLowerCase()) + 1);
  }
  const [, year, month, day] =
    /^(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text) ?? [];
  return year === undefined ? withYearLast(text) : iso(Number(year), Number(month), Number(day));
}

function withNamedMonth(rest: string, month: number): string | undefined {
  const found = /^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)?\W*(\d+)(?:st|nd|rd|th)?(?: of)?\W+(\d+)$/i.exec(
    rest,
  );
  const [first, second] = [Number(found?.[1]), Number(found?.[2])];
  return first > 31 ? iso(first, month, second) : iso(fullYear(second), month, first);
}

function withYearLast(text: string): string | undefined {
  // With dots, a short year would make a date of every version number.
  const found = /^(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)$/.exec(text) ?? /^(\d\d?)\.(\d\d?)\.(\d{4})$/.exec(text);
  const [first, second, year] = [Number(found?.[1]), Number(found?.[2]), fullYear(Number(found?.[3]))];
  const dayFirst = iso(year, second, first);
  const monthFirst = text.includes(".") ? undefined : iso(year, first, second);
  return dayFirst && monthFirst && dayFirst !== monthFirst ? text : (dayFirst ?? monthFirst);
}

function fullYear(year: number): number {
  return year < 100 ? 2000 + year : year;
}

function iso(year: number, month: number, day: number): string | undefined {
  const valid = year >= 1900 && year < 3000 && month >= 1 && month <= 12 && day >= 1 && day <= 31;
  return valid ? [year, month, day].map((part) => String(part).padStart(2, "0")).join("-") : undefined;
}
