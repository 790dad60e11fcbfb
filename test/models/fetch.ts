import { realModel } from "./real.ts";

try {
  console.log(await realModel());
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
