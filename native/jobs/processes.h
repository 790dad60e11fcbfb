// Finds the processes that belong to one job. Nothing here sends a signal.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

struct Process {
  pid_t id;
  pid_t parent;
  pid_t group;
  pid_t session;
  // In the system's own unit. With the id, it tells a process from a later one that reuses the id.
  uint64_t started;
};

// Every process that has not exited.
std::vector<Process> listProcesses();

// The job's share of `listing`: the members of the keeper's session, those `known` from an earlier
// listing, and all that descend from these or from the keeper. The keeper itself is left out.
//
// The keeper made its session and still leads it. A session can only be joined by birth, and its id is
// not reused while the leader lives, so no other process can match. A process group lies within one
// session, so the job's groups need no rule of their own.
std::vector<Process> selectJob(const std::vector<Process>& listing, pid_t keeper,
                               const std::vector<Process>& known);
