// Preloaded into plank, this makes node:fs ignore case under the working folder and keep spellings, as a Mac's disk does.
const fs = require("node:fs");

const root = process.cwd();
const { readdirSync, existsSync, renameSync, realpathSync } = fs;

function stored(path) {
  if (typeof path !== "string" || !path.startsWith(`${root}/`)) {
    return path;
  }
  return path
    .slice(root.length + 1)
    .split("/")
    .reduce((folder, part) => {
      const names = existsSync(`${folder}/.`) ? readdirSync(folder) : [];
      return `${folder}/${names.find((name) => name.toLowerCase() === part.toLowerCase()) ?? part}`;
    }, root);
}

const NAMES =
  "access chmod exists lstat mkdir open readdir readFile readlink realpath rm rmdir stat unlink writeFile";
for (const name of NAMES.split(" ").map((each) => `${each}Sync`)) {
  const real = fs[name];
  fs[name] = (path, ...rest) => real(stored(path), ...rest);
}
fs.realpathSync.native = (path) => realpathSync.native(stored(path));
fs.renameSync = (from, to) => renameSync(stored(from), stored(from) === stored(to) ? to : stored(to));
