import { lintSource } from "@secretlint/core";
import { secretLintProfiler } from "@secretlint/profiler";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";

/**
 * The first would let a comment in the output turn masking off. The others hide a whole URL,
 * where plank's own pattern hides only its password.
 */
const LEFT_OUT = /filter-comments|basicauth|database-connection-string/;

const config = {
  rules: rules.filter(({ meta }) => !LEFT_OUT.test(meta.id)).map((rule) => ({ id: rule.meta.id, rule })),
};

// It would keep a hundred timing marks for every call, for ever.
secretLintProfiler.setEnabled(false);

export async function maskWithSecretlint(content: string, mask: string): Promise<string> {
  const source = { content, filePath: "output.txt", contentType: "text" } as const;
  const { messages } = await lintSource({ source, options: { config, noPhysicFilePath: true } });
  const ranges = messages.map(({ range }) => range).sort((left, right) => left[0] - right[0]);
  let masked = "";
  let copied = 0;
  for (const [start, end] of ranges) {
    masked += start < copied ? "" : content.slice(copied, start) + mask;
    copied = Math.max(copied, end);
  }
  return masked + content.slice(copied);
}
