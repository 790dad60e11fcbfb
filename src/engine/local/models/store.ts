import { existsSync, lstatSync, mkdirSync, rmSync, rmdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { parseJsonObject } from "../../../core/json.ts";
import { fileSize, hasEntry, textOrEmpty, writeAtomically } from "../../../platform/paths.ts";
import { isSafeFileName } from "./reference.ts";

/**
 * A model's files lie in `models/OWNER/REPO/`, with a record beside the first of them. The record is
 * written before any of the files, and plank lists, replaces and deletes only what a record names.
 */
const RECORD_ENDING = ".plank.json";

const storedFile = z.object({
  name: z.string().refine(isSafeFileName),
  size: z.number(),
  /** Absent for a file that was found in the Hugging Face cache without asking the hub. */
  digest: z.string().optional(),
});

const storedModel = z.object({
  version: z.literal(1),
  repository: z.string().refine(isSafeFileName),
  quant: z.string().refine(isSafeFileName),
  added: z.string(),
  files: z.tuple([storedFile], storedFile),
});

export type StoredFile = z.infer<typeof storedFile>;
export type StoredModel = z.infer<typeof storedModel>;

export class ModelStore {
  readonly root: string;

  constructor(home: string) {
    this.root = join(home, "models");
  }

  /** Newest first, unfinished downloads included. */
  list(repository?: string): StoredModel[] {
    const folder = repository === undefined ? this.root : this.#folderOf(repository);
    const paths = existsSync(folder) ? [...new Bun.Glob(`**/*${RECORD_ENDING}`).scanSync(folder)] : [];
    return paths
      .flatMap((path) => this.#read(join(folder, path)) ?? [])
      .sort((left, right) => right.added.localeCompare(left.added));
  }

  pathOf({ repository }: StoredModel, file: StoredFile): string {
    return join(this.#folderOf(repository), file.name);
  }

  partialOf(model: StoredModel, file: StoredFile): string {
    return `${this.pathOf(model, file)}.partial`;
  }

  has(model: StoredModel, file: StoredFile): boolean {
    return fileSize(this.pathOf(model, file)) === file.size;
  }

  isWhole(model: StoredModel): boolean {
    return model.files.every((file) => this.has(model, file));
  }

  /** Whether the file is only a link into the Hugging Face cache. */
  isLinked(model: StoredModel, file: StoredFile): boolean {
    return lstatSync(this.pathOf(model, file), { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
  }

  /** Partial files count. */
  bytesPresent(model: StoredModel): number {
    const present = (file: StoredFile) =>
      this.has(model, file) ? file.size : Math.min(file.size, fileSize(this.partialOf(model, file)) ?? 0);
    return model.files.reduce((sum, file) => sum + present(file), 0);
  }

  /** Hold this lock to call `claim`, `link` or `remove`. It lies apart from the model because it is never deleted. */
  lockOf(model: StoredModel): string {
    const folder = join(this.root, ".locks");
    const key = `${model.repository}/${model.files[0].name}`.toLowerCase();
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return join(folder, Bun.CryptoHasher.hash("sha256", key, "hex").slice(0, 32));
  }

  /** Records the model's paths as ours. What an earlier try left there is kept if it is of the same content. */
  claim(model: StoredModel): void {
    const earlier = this.#read(this.#recordOf(model));
    for (const file of model.files) {
      const before = earlier?.files.find(({ name }) => name === file.name);
      if (before === undefined) {
        this.#refuseIfTaken(model, file);
      } else if (before.digest !== file.digest || !this.#isIntactOrAbsent(model, file)) {
        this.#removeFile(model, file);
      }
    }
    writeAtomically(this.#recordOf(model), `${JSON.stringify(model, undefined, 2)}\n`);
  }

  link(model: StoredModel, file: StoredFile, source: string): void {
    this.#removeFile(model, file);
    symlinkSync(source, this.pathOf(model, file));
  }

  remove(model: StoredModel): void {
    for (const file of model.files) {
      this.#removeFile(model, file);
    }
    rmSync(this.#recordOf(model), { force: true });
    try {
      for (let folder = dirname(this.#recordOf(model)); folder !== this.root; folder = dirname(folder)) {
        rmdirSync(folder);
      }
    } catch {
      // The first folder that holds anything else stays.
    }
  }

  #isIntactOrAbsent(model: StoredModel, file: StoredFile): boolean {
    return this.has(model, file) || !hasEntry(this.pathOf(model, file));
  }

  #refuseIfTaken(model: StoredModel, file: StoredFile): void {
    const taken = [this.pathOf(model, file), this.partialOf(model, file)].find(hasEntry);
    if (taken !== undefined) {
      throw new Failure(
        `${taken} is in the way, and plank has no record of writing it. Move it, or run it with -m.`,
      );
    }
  }

  #removeFile(model: StoredModel, file: StoredFile): void {
    rmSync(this.pathOf(model, file), { force: true });
    rmSync(this.partialOf(model, file), { force: true });
  }

  /** In lower case, since the hub ignores case in a repository's name. */
  #folderOf(repository: string): string {
    return join(this.root, repository.toLowerCase());
  }

  #recordOf(model: StoredModel): string {
    return this.pathOf(model, model.files[0]) + RECORD_ENDING;
  }

  /** A record that is damaged, or that lies anywhere but beside its files, vouches for nothing. */
  #read(path: string): StoredModel | undefined {
    const model = storedModel.safeParse(parseJsonObject(textOrEmpty(path))).data;
    return model && this.#recordOf(model).toLowerCase() === path.toLowerCase() ? model : undefined;
  }
}
