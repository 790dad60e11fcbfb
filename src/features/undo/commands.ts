// /undo, /redo, and the offer that follows a rollback.
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { describeMove, headAt } from "./head.ts";
import {
  type Step,
  type Transition,
  type TurnMark,
  historyOf,
  lastTurn,
  latestStep,
  moveTo,
} from "./history.ts";
import { netChanges, record, routeBetween, setUndoneTurns, storeSteps, undoneTurns } from "./history.ts";
import type { Recorder } from "./recorder.ts";
import { describeRestoration, listNames, someLines, worthNaming } from "./report.ts";
import { Restoration } from "./restore.ts";

/** `yes` goes on although HEAD has moved, `skip` although nothing can be restored, and `force` over others' changes. */
const WORDS = ["yes", "skip", "force"] as const;

type Consent = Partial<Record<(typeof WORDS)[number], boolean>>;

export interface Restored {
  made: Transition[];
  /** A sentence for each file that was left as it is. */
  obstacles: string[];
}

export class UndoCommands {
  readonly #host: Host;
  readonly #recorder: Recorder;

  constructor(host: Host, recorder: Recorder) {
    this.#host = host;
    this.#recorder = recorder;
  }

  async undo(argument: string): Promise<string> {
    const consent = parseConsent("undo", argument);
    const steps = await this.#recorder.settled(() => lastTurn(this.#host.conversation()));
    if (steps.length === 0) {
      return "Nothing to undo.";
    }
    if (!(await this.#mayGoOn("undo", steps, consent))) {
      return "Nothing was undone.";
    }
    const restored = await this.#recorder.settled(() => this.undoLastTurn(consent));
    this.#tellModel("The user undid your changes to these files", restored.made);
    return this.#describe(restored) || "The files were already as before that turn.";
  }

  async redo(argument: string): Promise<string> {
    const [, number = "1", words = ""] = /^(\d+)?\s*(.*)$/s.exec(argument) ?? [];
    const consent = parseConsent("redo", words);
    const conversation = this.#host.conversation();
    const all = undoneTurns(conversation);
    const undone = all[all.length - Number(number)];
    if (undone === undefined) {
      return all.length === 0
        ? "Nothing to redo."
        : `Give a number from 1, the latest undo, to ${all.length}.`;
    }
    const steps = historyOf(conversation, undone.made);
    if (!(await this.#mayGoOn("redo", steps, consent))) {
      return "Nothing was redone.";
    }
    const turn = this.#newTurn();
    const restored = await this.#recorder.settled(() =>
      this.#restore("redo", steps, turn, consent, (made) => {
        // With nothing changed since the undo, the turn comes back whole, with the files that were skipped.
        if (latestStep(conversation) === undone.to) {
          moveTo(conversation, undone.from);
        } else {
          record(conversation, turn, made);
        }
        setUndoneTurns(conversation, all.toSpliced(all.indexOf(undone), 1));
      }),
    );
    this.#tellModel("The user put back your changes to these files", restored.made);
    return this.#describe(restored) || "The files were already as after that turn.";
  }

  /** Call it within `Recorder.settled`. What it takes away is kept for `/redo`. */
  undoLastTurn(consent: Consent): Restored {
    const conversation = this.#host.conversation();
    const steps = lastTurn(conversation);
    const [first, last] = [steps[0], steps.at(-1)];
    if (first === undefined || last === undefined) {
      return { made: [], obstacles: [] };
    }
    return this.#restore("undo", steps, { id: first.turn }, consent, (transitions) => {
      const made = storeSteps(conversation, null, this.#newTurn(), transitions);
      if (made !== null) {
        setUndoneTurns(conversation, [
          ...undoneTurns(conversation),
          { from: last.id, to: first.previous, made },
        ]);
      }
      moveTo(conversation, first.previous);
    });
  }

  /**
   * After a rollback the files are still as the abandoned line of talk left them. That difference is
   * recorded as one turn of this one, so the offer is an `/undo`, and stays open if it is declined.
   */
  async offerRestoration(abandoned: Pick<Conversation, "state">, accepted: boolean): Promise<void> {
    const { person, emit } = this.#host;
    const conversation = this.#host.conversation();
    const [here, there] = [historyOf(conversation), historyOf(abandoned)];
    const route = routeBetween(here, there);
    const differing = netChanges(route);
    if (differing.length === 0) {
      return;
    }
    const paths = new Set(differing.map(({ path }) => path));
    const head = there.find(({ id, head: known }, index) => known && here[index]?.id !== id)?.head;
    const transitions = route.filter(({ path }) => paths.has(path));
    record(conversation, { id: crypto.randomUUID(), head }, transitions);
    const move = describeMove(head);
    const named = worthNaming(differing);
    const files =
      named.length === 0
        ? "Commands may have changed files since that point"
        : `${plural(named.length, "file")} changed since that point (${listNames(named, this.#host.folder())})`;
    const situation = move === undefined ? files : `${files}, and ${move}`;
    const options = move === undefined ? undefined : { startAtNo: true };
    if ((accepted && move === undefined) || (await person.confirm(`${situation}. Restore?`, options))) {
      const restored = await this.#recorder.settled(() => this.undoLastTurn({ skip: true }));
      emit({
        type: "output",
        text: `${this.#describe(restored) || "The files were already as at that point."}\n`,
      });
    } else {
      emit({ type: "notice", text: `${situation}. Use /undo to restore, or /diff to look first.` });
      this.#tellModel("These files have changed since the last message", differing);
    }
  }

  #newTurn(): TurnMark {
    return { id: crypto.randomUUID(), head: headAt(this.#host.folder()) };
  }

  async #mayGoOn(verb: "undo" | "redo", steps: Step[], { yes, force }: Consent): Promise<boolean> {
    const move = describeMove(steps.find(({ head }) => head !== undefined)?.head);
    if (move === undefined || yes || force) {
      return true;
    }
    const situation = `${move} since ${verb === "undo" ? "that turn began" : "the undo"}. /${verb} changes files only, and leaves commits as they are.`;
    if (!this.#host.person.present) {
      throw new Failure(`${situation} Nothing was ${verb}ne. To go on, use /${verb} yes.`);
    }
    return this.#host.person.confirm(`${situation} Go on?`, { startAtNo: true });
  }

  /** If no file can be restored, the history stays where it is, so that a second try cannot hit an earlier turn. */
  #restore(
    verb: "undo" | "redo",
    steps: Step[],
    turn: TurnMark,
    consent: Consent,
    note: (made: Transition[]) => void,
  ): Restored {
    const restoration = new Restoration(
      steps,
      this.#recorder.copies,
      this.#host.folder(),
      consent.force === true,
    );
    const { planned, moves, obstacles, forceable } = restoration;
    let made: Transition[] = [];
    const isStuck = () => made.length === 0 && obstacles.length > 0 && !consent.skip;
    const before = new Map(planned.map((transition) => [transition.path, transition.before]));
    this.#recorder.transact(
      turn,
      before,
      () => restoration.apply(),
      (transitions) => {
        made = transitions;
        if (!isStuck()) {
          note(made);
        }
      },
      moves,
    );
    if (isStuck()) {
      const forcing = forceable ? ` To overwrite those changes, use /${verb} force.` : "";
      const advice = `To go past that turn, use /${verb} skip.${forcing}`;
      throw new Failure([`Nothing was ${verb}ne.`, ...someLines(obstacles), advice].join("\n"));
    }
    return { made, obstacles };
  }

  #describe({ made, obstacles }: Restored): string {
    return describeRestoration(made, obstacles, this.#host.folder());
  }

  #tellModel(opening: string, changes: Transition[]): void {
    const names = listNames(changes, this.#host.folder());
    if (names !== "") {
      const text = `${opening}: ${names}. Read them again before you rely on them.`;
      this.#host.conversation().append({ type: "note", text });
    }
  }
}

function parseConsent(verb: string, argument: string): Consent {
  const words = argument.split(/\s+/).filter(Boolean);
  if (!words.every((word) => WORDS.some((known) => known === word))) {
    throw new UsageError(
      `Usage: /${verb}. Add skip to go past files that cannot be restored, force to overwrite other changes to them, or yes if HEAD has moved.`,
    );
  }
  return Object.fromEntries(words.map((word) => [word, true]));
}
