import { dlopen } from "bun:ffi";

type Copier = (from: number, to: number) => boolean;

/** Linux's limit on one attribute's value, and on the list of a file's attribute names. */
const MOST_BYTES = 65_536;
/** These vouch for the old content, and the kernel drops or renews them on any write. */
const TIED_TO_CONTENT = new Set(["security.capability", "security.ima", "security.evm"]);
const COPYFILE_ACL = 1;
const COPYFILE_XATTR = 4;

let copier: Copier | undefined;

/** Gives one open file the extended attributes and access control list of another. False if it could not. */
export function copyAttributes(from: number, to: number): boolean {
  copier ??= process.platform === "darwin" ? darwinCopier() : linuxCopier();
  return copier(from, to);
}

function darwinCopier(): Copier {
  const { fcopyfile } = dlopen("/usr/lib/libSystem.B.dylib", {
    fcopyfile: { args: ["i32", "i32", "ptr", "u32"], returns: "i32" },
  }).symbols;
  return (from, to) => fcopyfile(from, to, null, COPYFILE_ACL | COPYFILE_XATTR) === 0;
}

/** Linux keeps an access control list as one more attribute. */
function linuxCopier(): Copier {
  const { flistxattr, fgetxattr, fsetxattr, fremovexattr } = dlopen("libc.so.6", {
    flistxattr: { args: ["i32", "ptr", "u64"], returns: "i64" },
    fgetxattr: { args: ["i32", "ptr", "ptr", "u64"], returns: "i64" },
    fsetxattr: { args: ["i32", "ptr", "ptr", "u64", "i32"], returns: "i32" },
    fremovexattr: { args: ["i32", "ptr"], returns: "i32" },
  }).symbols;
  const buffer = Buffer.alloc(MOST_BYTES);
  const cString = (name: string) => Buffer.from(`${name}\0`, "latin1");
  const namesOf = (descriptor: number) => {
    // A file system without attributes fails this call.
    const length = Math.max(0, Number(flistxattr(descriptor, buffer, MOST_BYTES)));
    const names = buffer.toString("latin1", 0, length).split("\0").slice(0, -1);
    return names.filter((name) => !TIED_TO_CONTENT.has(name));
  };
  return (from, to) => {
    const names = namesOf(from);
    // A new file takes an access control list from its folder.
    const inherited = namesOf(to).filter((name) => !names.includes(name));
    const copy = (name: string) => {
      const length = Number(fgetxattr(from, cString(name), buffer, MOST_BYTES));
      return length >= 0 && fsetxattr(to, cString(name), buffer, length, 0) === 0;
    };
    return inherited.every((name) => fremovexattr(to, cString(name)) === 0) && names.every(copy);
  };
}
