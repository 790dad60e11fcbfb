import { parseHTML } from "linkedom";

/** The little of the DOM that is used here. The project is typed without the browser's library. */
export interface Node {
  textContent: string | null;
  childNodes: Node[];
  replaceWith(...nodes: Node[]): void;
  closest(selector: string): Node | null;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Node | null;
  querySelectorAll(selector: string): Node[];
}

/** HTML may leave out its `html` and `body` tags, and linkedom does not put them back. */
export function parseDocument(html: string): Node {
  const withBody = /<body[\s>]/i.test(html)
    ? html
    : `<body>${html.replaceAll(/<\/?(html|head)\b[^<>]*>/gi, "")}</body>`;
  const whole = /<html[\s>]/i.test(withBody) ? withBody : `<html>${withBody}</html>`;
  return (parseHTML(whole) as { document: Node }).document;
}

export function lineOf(node: Node | null): string {
  return (node?.textContent ?? "").replaceAll(/\s+/g, " ").trim();
}
