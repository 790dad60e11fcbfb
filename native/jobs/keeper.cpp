// Runs one job for plank, and sees to it that none of the job's processes outlives it.
//
//   job-keeper WHOLE_BYTES adopt|leave PROGRAM [ARGUMENT...]
//
// The job's output and exit status go to stdout, as the frames that src/os/jobs/keeper.ts reads.
// The end of stdin stops the job. That is how plank asks for a stop, and also what happens when plank is killed.
// The keeper exits once the job's last process has.

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "processes.h"

namespace {

enum Frame : char { STARTED = 'p', OUTPUT = 'o', SKIPPED = 's', LEFT_RUNNING = 'l', ENDED = 'e' };

// How long the processes that a command leaves behind get to finish before they are reported.
constexpr int64_t DRAIN_MS = 100;
// From SIGTERM to SIGKILL, and from there to giving up on a process that cannot be killed.
constexpr int64_t GRACE_MS = 1000;
constexpr int64_t GIVE_UP_MS = 5000;
// The pace of looking for processes that are not our children, and of passing on a flood.
constexpr int IDLE_TICK_MS = 250;
constexpr int BUSY_TICK_MS = 10;
constexpr size_t CHUNK_BYTES = 65536;
// The most that a pipe holds, by Linux's default limit.
constexpr size_t PIPE_BYTES = 1 << 20;

int wakeUps[2];
volatile sig_atomic_t stopWanted = 0;

int64_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<int64_t>(time.tv_sec) * 1000 + time.tv_nsec / 1000000;
}

void writeAll(const char* bytes, size_t length) {
  while (length > 0) {
    const ssize_t written = write(STDOUT_FILENO, bytes, length);
    if (written >= 0) {
      bytes += written;
      length -= written;
    } else if (errno == EAGAIN) {
      pollfd output = {STDOUT_FILENO, POLLOUT, 0};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      stopWanted = 1;
      return;
    }
  }
}

void send(Frame kind, uint64_t value) {
  char header[1 + sizeof value] = {kind};
  memcpy(header + 1, &value, sizeof value);
  writeAll(header, sizeof header);
}

// Passes on the first `whole` bytes of output. After that it passes on only the newest chunk at each tick,
// so a flood costs plank neither memory nor time, and a slow writer still loses nothing.
class Relay {
 public:
  Relay(int source, uint64_t whole) : source_(source), whole_(whole) {}

  // Negative once every writer has closed it, which `poll` skips.
  int source() const { return source_; }
  bool holds() const { return held_ > 0; }

  // Bounded, since a process that never stops writing must not hold up the report of an exit.
  void drain() {
    for (size_t taken = 0; source_ >= 0 && taken < PIPE_BYTES;) {
      const ssize_t length = read(source_, buffer_ + held_, CHUNK_BYTES);
      if (length == 0) {
        close(source_);
        source_ = -1;
      }
      if (length <= 0) {
        break;
      }
      taken += length;
      accept(length);
    }
    if (now() - flushedAt_ >= IDLE_TICK_MS) {
      flush();
    }
  }

  void flush() {
    keepNewest();
    if (skipped_ > 0) {
      send(SKIPPED, skipped_);
    }
    if (held_ > 0) {
      send(OUTPUT, held_);
      writeAll(buffer_, held_);
    }
    skipped_ = held_ = 0;
    flushedAt_ = now();
  }

 private:
  void accept(size_t length) {
    const bool within = total_ < whole_;
    held_ += length;
    total_ += length;
    if (within) {
      flush();
    } else if (held_ + CHUNK_BYTES > sizeof buffer_) {
      keepNewest();
    }
  }

  void keepNewest() {
    const size_t excess = held_ - std::min(held_, CHUNK_BYTES);
    memmove(buffer_, buffer_ + excess, held_ - excess);
    held_ -= excess;
    skipped_ += excess;
  }

  int source_;
  const uint64_t whole_;
  uint64_t total_ = 0;
  uint64_t skipped_ = 0;
  size_t held_ = 0;
  int64_t flushedAt_ = 0;
  char buffer_[8 * CHUNK_BYTES];
};

class Job {
 public:
  Job(pid_t command, bool adopts) : command_(command), adopts_(adopts) {}

  bool exited() const { return status_ >= 0; }
  int status() const { return exited() ? status_ : 128 + SIGKILL; }

  // Collects the children that have exited, and returns whether any process of the job is left.
  bool alive() {
    int status = 0;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      if (child == command_) {
        status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
      }
    }
    const bool hasChildren = child == 0;
    if (hasChildren || adopts_) {
      return hasChildren;
    }
    // Listing every process is slow, so one that was seen lately is taken to be there still.
    if (members_.empty() || now() - listedAt_ >= BUSY_TICK_MS * 5) {
      list();
    }
    return !members_.empty();
  }

  // Whole groups at a time: a shell that saw its child die first would go on to its next command.
  // A member's group is in a session that the job made, so it holds none but the job's processes.
  void signalAll(int number) {
    list();
    stopping_ = true;
    // Until the command is collected, its id cannot name another group, even if the listing failed.
    std::vector<pid_t> groups(exited() ? 0 : 1, command_);
    for (const Process& member : members_) {
      if (member.group <= 1 || member.group == getpid()) {
        kill(member.id, number);
      } else if (std::find(groups.begin(), groups.end(), member.group) == groups.end()) {
        groups.push_back(member.group);
      }
    }
    for (const pid_t group : groups) {
      kill(-group, number);
    }
  }

 private:
  void list() {
    // A stop holds on to each process that it has seen, since a signal may orphan it in a session of its own.
    members_ = selectJob(listProcesses(), getpid(), stopping_ ? members_ : std::vector<Process>());
    listedAt_ = now();
  }

  const pid_t command_;
  const bool adopts_;
  int status_ = -1;
  bool stopping_ = false;
  int64_t listedAt_ = 0;
  std::vector<Process> members_;
};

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
  pollfd watched[] = {{stopWanted ? -1 : STDIN_FILENO, POLLIN, 0}, {wakeUps[0], POLLIN, 0}, {relay.source(), POLLIN, 0}};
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

[[noreturn]] void becomeCommand(char** argv, int output) {
  setpgid(0, 0);
  // From here, so that plank knows the group before anything in it can kill the keeper.
  send(STARTED, getpid());
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // An ignored signal would stay ignored in the command.
  for (int number = 1; number < NSIG; number++) {
    signal(number, SIG_DFL);
  }
  execvp(argv[0], argv);
  fprintf(stderr, "cannot run %s: %s\n", argv[0], strerror(errno));
  _exit(127);
}

bool openPipe(int ends[2]) {
  return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 && fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0 &&
         fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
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

// Copies the command and blanks the original, so that the job's own `pgrep -f` or `pkill -f` does not find us by it.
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
  if (count < 4) {
    fputs("usage: job-keeper WHOLE_BYTES adopt|leave PROGRAM [ARGUMENT...]\n", stderr);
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
  std::vector<char*> arguments = takeCommand(argv + 3);
  const pid_t command = fork();
  if (command < 0) {
    return fail("fork");
  }
  if (command == 0) {
    becomeCommand(arguments.data(), output[1]);
  }
  // Both sides set the group, so that it exists whichever of them runs first.
  setpgid(command, command);
  close(output[1]);

  Job job(command, adopts);
  Relay relay(output[0], strtoull(argv[1], nullptr, 10));
  watch(job, relay);
  if (stopWanted) {
    stop(job, relay);
  }
  relay.drain();
  relay.flush();
  send(ENDED, job.status());
  return 0;
}
