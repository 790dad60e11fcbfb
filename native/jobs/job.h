// A job's processes, as the keeper that started them follows and signals them.
#pragma once

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "clock.h"
#include "processes.h"

constexpr int64_t LISTING_LASTS_MS = 50;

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
    if (members_.empty() || now() - listedAt_ >= LISTING_LASTS_MS) {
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
    // A stop holds on to each process that it has seen: a signal may orphan it in a session of its own.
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
