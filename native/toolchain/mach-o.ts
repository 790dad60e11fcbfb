/** What the build needs to know of a 64-bit Mach-O file. Layouts are those of Apple's `mach-o/loader.h`. */
export interface MachO {
  isArm64: boolean;
  /** As Apple packs it: the major version in the upper 16 bits, then a byte each for minor and patch. */
  minimumOs?: number;
  libraries: string[];
  searchPaths: string[];
  imports: Import[];
  exports: Set<string>;
  sections: Map<string, Section>;
  signature?: { offset: number; size: number };
}

export interface Section {
  address: number;
  content: Buffer;
}

export interface Import {
  name: string;
  /** Absent when the loader is left to search every library. */
  library?: string;
  /** The loader lets a weak import be missing. */
  weak: boolean;
}

export const COMMAND = {
  symbols: 0x2,
  segment: 0x19,
  signature: 0x1d,
  buildVersion: 0x32,
  searchPath: 0x8000001c,
};
const LIBRARY_COMMANDS = [0xc, 0x80000018, 0x8000001f, 0x80000023];
const MAGIC = 0xfeedfacf;
const CPU_ARM64 = 0x0100000c;
const PLATFORM_MACOS = 1;
const SYMBOL = { size: 16, undefinedExternal: 0x01, definedExternal: 0x0f, weakReference: 0x40 };

/** The kind and file offset of each load command. */
export function loadCommands(bytes: Buffer): { kind: number; at: number }[] {
  if (bytes.length < 32 || bytes.readUInt32LE(0) !== MAGIC) {
    throw new Error("is not a 64-bit Mach-O file");
  }
  const commands = [];
  for (let at = 32; commands.length < bytes.readUInt32LE(16); at += bytes.readUInt32LE(at + 4)) {
    commands.push({ kind: bytes.readUInt32LE(at), at });
  }
  return commands;
}

export function readMachO(bytes: Buffer): MachO {
  const commands = loadCommands(bytes);
  const word = (at: number) => bytes.readUInt32LE(at);
  const find = (...kinds: number[]) =>
    commands.filter(({ kind }) => kinds.includes(kind)).map(({ at }) => at);
  const pathOf = (at: number) => text(bytes, at + word(at + 8));
  const libraries = find(...LIBRARY_COMMANDS).map(pathOf);
  const version = find(COMMAND.buildVersion).find((at) => word(at + 8) === PLATFORM_MACOS);
  const [signature] = find(COMMAND.signature);
  const [symbols] = find(COMMAND.symbols);
  if (symbols === undefined) {
    throw new Error("has no symbol table");
  }
  return {
    isArm64: word(4) === CPU_ARM64,
    minimumOs: version === undefined ? undefined : word(version + 12),
    libraries,
    searchPaths: find(COMMAND.searchPath).map(pathOf),
    ...readSymbols(bytes, symbols, libraries),
    sections: new Map(find(COMMAND.segment).flatMap((at) => readSections(bytes, at))),
    signature:
      signature === undefined ? undefined : { offset: word(signature + 8), size: word(signature + 12) },
  };
}

function readSymbols(
  bytes: Buffer,
  command: number,
  libraries: string[],
): Pick<MachO, "imports" | "exports"> {
  const table = bytes.readUInt32LE(command + 8);
  const end = table + bytes.readUInt32LE(command + 12) * SYMBOL.size;
  const strings = bytes.readUInt32LE(command + 16);
  const imports: Import[] = [];
  const exports = new Set<string>();
  for (let at = table; at < end; at += SYMBOL.size) {
    const name = () => text(bytes, strings + bytes.readUInt32LE(at));
    const description = bytes.readUInt16LE(at + 6);
    if (bytes[at + 4] === SYMBOL.definedExternal) {
      exports.add(name());
    } else if (bytes[at + 4] === SYMBOL.undefinedExternal) {
      const weak = (description & SYMBOL.weakReference) !== 0;
      imports.push({ name: name(), library: libraries[(description >> 8) - 1], weak });
    }
  }
  return { imports, exports };
}

function readSections(bytes: Buffer, segment: number): [string, Section][] {
  return Array.from({ length: bytes.readUInt32LE(segment + 64) }, (_, index) => {
    const at = segment + 72 + index * 80;
    const offset = bytes.readUInt32LE(at + 48);
    const size = Number(bytes.readBigUInt64LE(at + 40));
    const address = Number(bytes.readBigUInt64LE(at + 32));
    return [text(bytes, at).slice(0, 16), { address, content: bytes.subarray(offset, offset + size) }];
  });
}

function text(bytes: Buffer, start: number): string {
  return bytes.toString("latin1", start, bytes.indexOf(0, start));
}
