import { call } from "../support/scripted-server.ts";

export const CHECK = "grep -q good app.txt || { echo found $(cat app.txt); exit 3; }";

export const edit = (old, to, path = "app.txt") => call("edit", { path, old, new: to });
export const bash = (command, more = {}) => call("bash", { command, ...more });

export const ofType = ({ events }, type) => events.filter((event) => event.type === type);

/** Each run of the check, as `attempt.round outcome`. */
export const checksOf = (run) =>
  ofType(run, "check").map(({ attempt, round, outcome }) => `${attempt}.${round} ${outcome}`);

export const verdictOf = (run) => ofType(run, "end").at(-1).check;

export const lastSent = (model, index = -1) => model.requests.at(index).messages.at(-1).content;
