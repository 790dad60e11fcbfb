import type { Feature } from "../../agent/feature.ts";
import { effectsOf, withWarnings } from "../../core/tool.ts";
import { realPath } from "../../platform/paths.ts";
import { isLikelySecret, learnSecrets } from "../../platform/secret-files.ts";
import { MASK, MASK_NOTICE, maskFileValues } from "../../platform/secrets.ts";

const MASK_IN_COMMAND = `[This command holds ${MASK}, which is plank's mask. If it stored that in place of a real value, tell the user]`;

/** Keeps the values of secret files out of every tool's result, wherever the tool came upon them. */
export const maskingFeature: Feature = {
  stage: "masking",
  async aroundCall(call, next, { cwd }) {
    const output = await next(call);
    const effects = effectsOf(call.tool, call.args);
    // The gate has asked about a secret file that the call names, so the user means it to be seen.
    const isApproved =
      output.ok !== false &&
      effects.some(
        (effect) =>
          effect.kind === "read" && [`/${effect.path}`, realPath(cwd, effect.path)].some(isLikelySecret),
      );
    if (isApproved) {
      return output;
    }
    learnSecrets(cwd);
    const text = maskFileValues(output.text);
    const ranMask =
      output.exitStatus !== undefined &&
      effects.some((effect) => effect.kind === "execute" && effect.command.includes(MASK));
    const notice = text === output.text || text.includes(MASK_NOTICE) ? "" : `\n${MASK_NOTICE}`;
    return withWarnings({ ...output, text: text + notice }, ranMask ? MASK_IN_COMMAND : undefined);
  },
};
