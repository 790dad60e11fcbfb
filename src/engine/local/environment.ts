// An engine outlives the plank that started it and serves others, so it gets only the variables that it has a use for.

/** Where the system's and the drivers' files are. Terminals and editors differ in these, and still share an engine. */
const PLACES =
  /^(HOME|TMPDIR|DISPLAY|WAYLAND_DISPLAY|LD_LIBRARY_PATH|NIX_LD(_LIBRARY_PATH)?|XDG_\w+_(HOME|DIRS?))$/;

/** Read by llama.cpp, its threads' runtime or a GPU's driver. */
const TUNING =
  /^((GGML|LLAMA|MTMD|G?OMP|MTL|METAL|VK|MESA|RADV|AMD|ANV|INTEL|LP|GALLIUM|CUDA|NVIDIA|__NV|__GL|__VK)_|DRI_PRIME$|LD_PRELOAD$)/;

const SECRET = /KEY|TOKEN|SECRET|PASSWORD/;

export function engineEnvironment(): Record<string, string | undefined> {
  return { ...variablesLike(PLACES), ...tuningVariables() };
}

/** Those that can change how a model loads or runs. */
export function tuningVariables(): Record<string, string | undefined> {
  return variablesLike(TUNING);
}

function variablesLike(pattern: RegExp): Record<string, string | undefined> {
  const names = Object.keys(process.env).filter((name) => pattern.test(name) && !SECRET.test(name));
  return Object.fromEntries(names.sort().map((name) => [name, process.env[name]]));
}
