import { Defuddle } from "defuddle/node";
import { type Node, lineOf, parseDocument } from "./dom.ts";

/** Past either, finding the article would take longer than the deadline, so the visible text is given. */
const MOST_ARTICLE_ELEMENTS = 30_000;
const MOST_ARTICLE_CHARACTERS = 3_000_000;

const UNSEEN = 'style, template, svg, script:not([type^="math/"]), img[src^="data:"]';
const BLOCKS =
  "p, div, br, li, dt, dd, tr, pre, h1, h2, h3, h4, h5, h6, section, article, header, footer, nav";

/** The main article as Markdown, or the visible text where none is found. The search can be slow, so `offer` gets that text first. */
export async function htmlToMarkdown(
  source: string,
  url: string,
  offer?: (text: string) => void,
): Promise<string> {
  let elements = 0;
  // Inline styles and scripts can be most of a page, and this drops them without building them.
  const html = new HTMLRewriter()
    .on(UNSEEN, { element: (element) => void element.remove() })
    .on("*", { element: () => void (elements += 1) })
    .transform(source);
  const fits = elements <= MOST_ARTICLE_ELEMENTS && html.length <= MOST_ARTICLE_CHARACTERS;
  const visible = visibleText(html);
  if (!fits || visible === "") {
    return visible;
  }
  offer?.(visible);
  return (await articleOf(html, url).catch(() => "")) || visible;
}

async function articleOf(html: string, url: string): Promise<string> {
  const document = parseDocument(html);
  const pageTitle = lineOf(document.querySelector("title"));
  unlinkHeadings(document);
  // With `useAsync`, it would fetch from other services for some sites, around the gate.
  // Its guesses at bylines and promotions also remove real content, such as the list that ends a changelog.
  const article = await Defuddle(document, url, {
    markdown: true,
    useAsync: false,
    removeContentPatterns: false,
  });
  const content = article.content.trim();
  const title = article.title || pageTitle;
  return content && title && !content.startsWith(`# ${title}`) ? `# ${title}\n\n${content}` : content;
}

/** The article finder removes each link from a heading to its own page as a permalink, though it may hold a method's name. */
function unlinkHeadings(document: Node): void {
  for (const link of document.querySelectorAll("h1 a, h2 a, h3 a, h4 a, h5 a, h6 a")) {
    const text = lineOf(link);
    const isAnchor = /anchor|permalink|(?:header|hash)-?link/i.test(
      `${link.getAttribute("class")} ${link.getAttribute("title")}`,
    );
    const isLabel =
      /^(?:perma\w* ?link|(?:direct )?link to|section titled)\b/i.test(text) && text.includes(" ");
    const isPermalink = isLabel || (isAnchor && /^(?:(?:perma)?link|anchor)$/i.test(text));
    const isOwn = isAnchor || link.getAttribute("href")?.startsWith("#");
    if (isOwn && /[\p{L}\p{N}]/u.test(text) && !isPermalink && !link.closest('sup, [aria-hidden="true"]')) {
      link.replaceWith(...link.childNodes);
    }
  }
}

function visibleText(html: string): string {
  const pieces: string[] = [];
  const shown = new HTMLRewriter()
    .on("title, [hidden]", { element: (element) => void element.remove() })
    .transform(html);
  new HTMLRewriter()
    .on(BLOCKS, { element: () => void pieces.push("\n") })
    .on("td, th", { element: () => void pieces.push(" ") })
    .onDocument({ text: ({ text }) => void pieces.push(text.replaceAll("<", "&lt;")) })
    .transform(shown);
  const text = parseDocument(pieces.join("")).querySelector("body")?.textContent ?? "";
  const lines = text.split("\n").map((line) => line.trimEnd());
  return lines.filter((line) => line !== "").join("\n");
}
