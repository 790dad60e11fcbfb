import { chunk, eventStream } from "../support/scripted-server.ts";

/** A reply that arrives a few characters at a time, as a model's does. */
export function inPieces(text, size = 4) {
  const pieces = text.match(new RegExp(`[^]{1,${size}}`, "gu"));
  return eventStream([...pieces.map((content) => chunk({ content })), chunk({}, "stop")]);
}

/** A reply that sends the same delta until the client hangs up. */
export function endless(delta) {
  const events = `data: ${JSON.stringify(chunk(delta))}\n\n`.repeat(50);
  const body = new ReadableStream({
    async pull(controller) {
      await Bun.sleep(1);
      controller.enqueue(events);
    },
  });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}
