// confine [--no-network] [--write PATH]... -- PROGRAM [ARGUMENT]...
//
// Becomes PROGRAM, able to write only under the given real paths. It never runs PROGRAM unconfined.
// The kernel's constants are spelled out, so that a machine with older headers can build it.

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

// System calls of x86-64.
constexpr long SOCKET = 41;
constexpr long IO_URING_SETUP = 425;
constexpr long OPENAT2 = 437;
constexpr long LANDLOCK_CREATE_RULESET = 444;
constexpr long LANDLOCK_ADD_RULE = 445;
constexpr long LANDLOCK_RESTRICT_SELF = 446;

// Before this version of Landlock, any file could still be truncated.
constexpr long LEAST_ABI = 3;
constexpr unsigned ASK_VERSION = 1;
constexpr int RULE_PATH_BENEATH = 1;
constexpr uint64_t NO_SYMLINKS = 4;

constexpr uint64_t WRITE_FILE = 1 << 1, REMOVE_DIR = 1 << 4, REMOVE_FILE = 1 << 5, MAKE_CHAR = 1 << 6,
                   MAKE_DIR = 1 << 7, MAKE_REG = 1 << 8, MAKE_SOCK = 1 << 9, MAKE_FIFO = 1 << 10,
                   MAKE_BLOCK = 1 << 11, MAKE_SYM = 1 << 12, REFER = 1 << 13, TRUNCATE = 1 << 14;
constexpr uint64_t FILE_RIGHTS = WRITE_FILE | TRUNCATE;
constexpr uint64_t FOLDER_RIGHTS =
    FILE_RIGHTS | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG | MAKE_SOCK | MAKE_FIFO | MAKE_SYM | REFER;
// Device nodes are never granted: with one, root could write to the disk beneath every rule.
constexpr uint64_t HANDLED_RIGHTS = FOLDER_RIGHTS | MAKE_CHAR | MAKE_BLOCK;

constexpr int CANNOT_CONFINE = 126;
constexpr int CANNOT_RUN = 127;

[[noreturn]] void fail(const char* what, int status = CANNOT_CONFINE) {
  fprintf(stderr, "plank sandbox: %s: %s\n", what, strerror(errno));
  exit(status);
}

int createRuleset() {
  const long abi = syscall(LANDLOCK_CREATE_RULESET, nullptr, 0, ASK_VERSION);
  if (abi < 0) {
    fail("Landlock is not available");
  }
  if (abi < LEAST_ABI) {
    errno = EOPNOTSUPP;
    fail("this kernel's Landlock is too old");
  }
  const uint64_t handled = HANDLED_RIGHTS;
  const long ruleset = syscall(LANDLOCK_CREATE_RULESET, &handled, sizeof handled, 0);
  if (ruleset < 0) {
    fail("cannot create a Landlock ruleset");
  }
  return static_cast<int>(ruleset);
}

// A path that is missing, or has become a link since plank resolved it, grants nothing.
void allowWrites(int ruleset, const char* path) {
  const struct {
    uint64_t flags, mode, resolve;
  } how = {O_PATH | O_CLOEXEC, 0, NO_SYMLINKS};
  const int descriptor = static_cast<int>(syscall(OPENAT2, AT_FDCWD, path, &how, sizeof how));
  if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES)) {
    return;
  }
  struct stat status;
  if (descriptor < 0 || fstat(descriptor, &status) != 0) {
    fail(path);
  }
  const struct __attribute__((packed)) {
    uint64_t rights;
    int32_t parent;
  } rule = {S_ISDIR(status.st_mode) ? FOLDER_RIGHTS : FILE_RIGHTS, descriptor};
  if (syscall(LANDLOCK_ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0) != 0) {
    fail(path);
  }
  close(descriptor);
}

// Landlock covers only TCP, so a seccomp filter refuses every socket that could leave the machine.
void closeNetwork() {
  constexpr uint16_t LOAD = 0x20, IF_EQUAL = 0x15, IF_AT_LEAST = 0x35, RETURN = 0x06;
  constexpr uint32_t NUMBER = 0, ARCHITECTURE = 4, FIRST_ARGUMENT = 16;
  constexpr uint32_t X86_64 = 0xc000003e, X32_CALLS = 0x40000000;
  constexpr uint32_t ALLOW = 0x7fff0000, ERROR = 0x00050000;
  constexpr unsigned long FILTER_MODE = 2;
  // A jump counts the instructions that it skips.
  const struct Instruction {
    uint16_t code;
    uint8_t ifTrue, ifFalse;
    uint32_t value;
  } instructions[] = {
      {LOAD, 0, 0, ARCHITECTURE},
      {IF_EQUAL, 0, 9, X86_64},  // The 32-bit tables number their socket calls differently.
      {LOAD, 0, 0, NUMBER},
      {IF_AT_LEAST, 7, 0, X32_CALLS},
      {IF_EQUAL, 6, 0, IO_URING_SETUP},  // A ring opens sockets without a system call.
      {IF_EQUAL, 0, 4, SOCKET},
      {LOAD, 0, 0, FIRST_ARGUMENT},
      {IF_EQUAL, 2, 0, AF_UNIX},
      {IF_EQUAL, 1, 0, AF_NETLINK},
      {RETURN, 0, 0, ERROR | ENETDOWN},
      {RETURN, 0, 0, ALLOW},
      {RETURN, 0, 0, ERROR | ENOSYS},
  };
  const struct {
    uint16_t length;
    const Instruction* first;
  } program = {sizeof instructions / sizeof *instructions, instructions};
  if (prctl(PR_SET_SECCOMP, FILTER_MODE, &program, 0, 0) != 0) {
    fail("cannot close the network with seccomp");
  }
}

}  // namespace

int main(int count, char** arguments) {
  // Bun ignores these, and an ignored signal stays ignored across exec.
  signal(SIGPIPE, SIG_DFL);
  signal(SIGXFSZ, SIG_DFL);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    fail("cannot give up new privileges");
  }
  const int ruleset = createRuleset();
  int next = 1;
  for (; next + 1 < count && strcmp(arguments[next], "--") != 0; next++) {
    if (strcmp(arguments[next], "--write") == 0) {
      allowWrites(ruleset, arguments[++next]);
    } else if (strcmp(arguments[next], "--no-network") == 0) {
      closeNetwork();
    } else {
      break;
    }
  }
  if (next + 1 >= count || strcmp(arguments[next], "--") != 0) {
    errno = EINVAL;
    fail("usage: confine [--no-network] [--write PATH]... -- PROGRAM [ARGUMENT]...");
  }
  if (syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0) != 0) {
    fail("cannot enter the Landlock sandbox");
  }
  execvp(arguments[next + 1], arguments + next + 1);
  fail(arguments[next + 1], CANNOT_RUN);
}
