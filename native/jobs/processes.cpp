#include "processes.h"

#include <unistd.h>

#include <algorithm>

#ifdef __APPLE__
#include <sys/proc.h>
#include <sys/sysctl.h>

std::vector<Process> listProcesses() {
  int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_ALL};
  size_t bytes = 0;
  if (sysctl(query, 3, nullptr, &bytes, nullptr, 0) != 0) {
    return {};
  }
  // Twice the size, for processes that start between the two calls.
  std::vector<kinfo_proc> entries(2 * bytes / sizeof(kinfo_proc));
  bytes = entries.size() * sizeof(kinfo_proc);
  if (sysctl(query, 3, entries.data(), &bytes, nullptr, 0) != 0) {
    return {};
  }
  entries.resize(bytes / sizeof(kinfo_proc));
  std::vector<Process> listing;
  for (const kinfo_proc& entry : entries) {
    const pid_t id = entry.kp_proc.p_pid;
    const timeval start = entry.kp_proc.p_starttime;
    const uint64_t started = static_cast<uint64_t>(start.tv_sec) * 1000000 + start.tv_usec;
    // To getsid, the kernel's id of zero would mean "this process".
    if (id > 0 && entry.kp_proc.p_stat != SZOMB) {
      listing.push_back({id, entry.kp_eproc.e_ppid, entry.kp_eproc.e_pgid, getsid(id), started});
    }
  }
  return listing;
}

#else
#include <dirent.h>
#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static bool readProcess(pid_t id, Process& process) {
  char text[1024];
  snprintf(text, sizeof text, "/proc/%d/stat", id);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return false;
  }
  const ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  text[std::max<ssize_t>(length, 0)] = '\0';
  // A process chooses its own name, which may hold brackets and what looks like more fields.
  const char* fields = strrchr(text, ')');
  char state = 0;
  int threads = 0;
  unsigned long long started = 0;
  const char* layout = ") %c %d %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d %*s %llu";
  if (fields == nullptr || sscanf(fields, layout, &state, &process.parent, &process.group, &process.session,
                                  &threads, &started) != 6) {
    return false;
  }
  process.id = id;
  process.started = started;
  // A process whose first thread has ended shows as a zombie while its other threads run.
  return state != 'Z' || threads > 1;
}

// A /proc mounted for another namespace lists ids that name different processes here.
static bool listsOurNamespace() {
  char self[32] = {};
  return readlink("/proc/self", self, sizeof self - 1) > 0 && atoi(self) == getpid();
}

std::vector<Process> listProcesses() {
  std::vector<Process> listing;
  DIR* folder = listsOurNamespace() ? opendir("/proc") : nullptr;
  if (folder == nullptr) {
    return listing;
  }
  while (const dirent* entry = readdir(folder)) {
    const pid_t id = atoi(entry->d_name);
    Process process;
    if (id > 0 && readProcess(id, process)) {
      listing.push_back(process);
    }
  }
  closedir(folder);
  return listing;
}
#endif

static bool contains(const std::vector<Process>& processes, const Process& wanted) {
  return std::any_of(processes.begin(), processes.end(), [&](const Process& process) {
    return process.id == wanted.id && process.started == wanted.started;
  });
}

std::vector<Process> selectJob(const std::vector<Process>& listing, pid_t keeper,
                               const std::vector<Process>& known) {
  std::vector<Process> members;
  for (const Process& process : listing) {
    if (process.id != keeper &&
        (process.session == keeper || process.parent == keeper || contains(known, process))) {
      members.push_back(process);
    }
  }
  for (size_t index = 0; index < members.size(); index++) {
    const Process parent = members[index];
    for (const Process& process : listing) {
      // A listing is not taken in one instant. A child older than its parent had another of that id.
      if (process.parent == parent.id && process.started >= parent.started && !contains(members, process)) {
        members.push_back(process);
      }
    }
  }
  return members;
}
