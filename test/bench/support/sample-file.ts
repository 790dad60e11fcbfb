const NAMES =
  "order invoice customer product supplier payment shipment refund coupon review ticket account warehouse address report message session device contract budget".split(
    " ",
  );

/** A hundred lines of Python. */
export const sampleFile = NAMES.map((name, index) =>
  [
    `def load_${name}(store, key):`,
    `    record = store.fetch("${name}s", key, limit=${index * 7 + 3})`,
    `    if not record: raise KeyError("unknown ${name}")`,
    `    return record.${NAMES[(index * 3 + 1) % NAMES.length]}_id`,
    "\n",
  ].join("\n"),
).join("");
