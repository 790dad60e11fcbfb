// Runs one job for plank, and sees to it that none of the job's processes outlives it.
//
//   job-keeper WHOLE_BYTES adopt|leave job|server PROGRAM [ARGUMENT...]
//
// The job's output and exit status go to stdout, as the frames that src/platform/keeper.ts reads.
// A server reads descriptor 3 and writes to descriptor 4, so only its stderr counts as output.
// The end of stdin stops the job: plank asks for a stop that way, and killing plank has the same effect.
// The keeper exits once the job's last process has.

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "clock.h"
#include "job.h"
#include "relay.h"

namespace {

// How long the processes that a command leaves behind get to finish before they are reported.
constexpr int64_t DRAIN_MS = 100;
// From SIGTERM to SIGKILL, and from there to giving up on a process that cannot be killed.
constexpr int64_t GRACE_MS = 1000;
constexpr int64_t GIVE_UP_MS = 5000;
// The pace of looking for processes that are not our children, whose exit sends no signal.
constexpr int IDLE_TICK_MS = 250;
constexpr int BUSY_TICK_MS = 10;
constexpr int SERVER_INPUT = 3;
constexpr int SERVER_OUTPUT = 4;

int wakeUps[2];
volatile sig_atomic_t stopWanted = 0;

void onSignal(int number) {
  const int saved = errno;
  if (number != SIGCHLD) {
    stopWanted = 1;
  }
  // A full pipe already holds a wake-up.
  [[maybe_unused]] const ssize_t written = write(wakeUps[1], "", 1);
  errno = saved;
}

void await(const Relay& relay, int timeout) {
  const int input = stopWanted ? -1 : STDIN_FILENO;
  pollfd watched[] = {{input, POLLIN, 0}, {wakeUps[0], POLLIN, 0}, {relay.source(), POLLIN, 0}};
  poll(watched, 3, timeout);
  if (watched[0].revents != 0) {
    stopWanted = 1;
  }
  char discarded[64];
  while (watched[1].revents != 0 && read(wakeUps[0], discarded, sizeof discarded) > 0) {
  }
}

void watch(Job& job, Relay& relay) {
  int64_t exitedAt = -1;
  bool reported = false;
  while (job.alive() && !stopWanted) {
    if (job.exited() && exitedAt < 0) {
      exitedAt = now();
    }
    if (job.exited() && !reported && now() - exitedAt >= DRAIN_MS) {
      relay.flush();
      send(LEFT_RUNNING, job.status());
      reported = true;
    }
    const int idle = job.exited() || relay.holds() ? IDLE_TICK_MS : -1;
    await(relay, job.exited() && !reported ? BUSY_TICK_MS : idle);
    relay.drain();
  }
}

void stop(Job& job, Relay& relay) {
  const int64_t began = now();
  job.signalAll(SIGTERM);
  // A suspended process acts on nothing but SIGKILL until it is continued.
  job.signalAll(SIGCONT);
  while (job.alive() && now() - began < GIVE_UP_MS) {
    if (now() - began >= GRACE_MS) {
      job.signalAll(SIGKILL);
    }
    await(relay, BUSY_TICK_MS);
    relay.drain();
  }
}

[[noreturn]] void becomeCommand(char** argv, int output, bool serves) {
  setpgid(0, 0);
  // From here, so that plank knows the group before anything in it can kill the keeper.
  send(STARTED, getpid());
  dup2(serves ? SERVER_INPUT : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(serves ? SERVER_OUTPUT : output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  if (serves) {
    close(SERVER_INPUT);
    close(SERVER_OUTPUT);
  }
  // An ignored signal would stay ignored in the command.
  for (int number = 1; number < NSIG; number++) {
    signal(number, SIG_DFL);
  }
  execvp(argv[0], argv);
  fprintf(stderr, "cannot run %s: %s\n", argv[0], strerror(errno));
  _exit(127);
}

bool openPipe(int ends[2]) {
  return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
         fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

void catchSignals() {
  struct sigaction action = {};
  action.sa_handler = onSignal;
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    sigaction(number, &action, nullptr);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Makes orphans our children, so that even a daemon stays in the job. Only Linux can.
bool adoptOrphans() {
#ifdef __linux__
  return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
#else
  return false;
#endif
}

// Copies the command and blanks the original, or the job's own `pgrep -f` would find us by it.
std::vector<char*> takeCommand(char** arguments) {
  std::vector<char*> command;
  for (; *arguments != nullptr; arguments++) {
    command.push_back(strdup(*arguments));
    memset(*arguments, 0, strlen(*arguments));
  }
  command.push_back(nullptr);
  return command;
}

int fail(const char* step) {
  fprintf(stderr, "%s: %s\n", step, strerror(errno));
  return 1;
}

}  // namespace

int main(int count, char** argv) {
  if (count < 5) {
    fputs("usage: job-keeper WHOLE_BYTES adopt|leave job|server PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  // Everything in the session is taken for the job's, so it has to be a new one.
  if (setsid() < 0) {
    return fail("setsid");
  }
  // A real pipe, because `>/dev/stderr` truncates a file and fails on a socket.
  int output[2];
  if (!openPipe(output) || !openPipe(wakeUps) || fcntl(wakeUps[1], F_SETFL, O_NONBLOCK) != 0) {
    return fail("pipe");
  }
  catchSignals();
  const bool adopts = strcmp(argv[2], "adopt") == 0 && adoptOrphans();
  std::vector<char*> arguments = takeCommand(argv + 4);
  const pid_t command = fork();
  if (command < 0) {
    return fail("fork");
  }
  if (command == 0) {
    becomeCommand(arguments.data(), output[1], strcmp(argv[3], "server") == 0);
  }
  // Both sides set the group, so that it exists whichever of them runs first.
  setpgid(command, command);
  close(output[1]);

  Job job(command, adopts);
  Relay relay(output[0], strtoull(argv[1], nullptr, 10));
  watch(job, relay);
  if (stopWanted && job.alive()) {
    stop(job, relay);
    send(STOPPED, 0);
  }
  relay.drain();
  relay.flush();
  send(ENDED, job.status());
  return 0;
}
