import "../../src/app/settings.ts";
import "../../src/app/assemble.ts";
import { stageAssets } from "../../native/stage.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { useAssetFolder } from "../../src/platform/assets.ts";

// Source that runs outside the executable reads the same bundles from the build cache.
useAssetFolder(await stageAssets(hostTarget()));
