// What the keeper tells plank.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "clock.h"

enum Frame : char { STARTED = 'p', OUTPUT = 'o', SKIPPED = 's', LEFT_RUNNING = 'l', STOPPED = 't', ENDED = 'e' };

constexpr int64_t SAMPLE_MS = 250;
constexpr size_t CHUNK_BYTES = 65536;
// The most that a pipe holds, by Linux's default limit.
constexpr size_t PIPE_BYTES = 1 << 20;

inline void writeAll(const char* bytes, size_t length) {
  while (length > 0) {
    const ssize_t written = write(STDOUT_FILENO, bytes, length);
    if (written >= 0) {
      bytes += written;
      length -= written;
    } else if (errno == EAGAIN) {
      pollfd output = {STDOUT_FILENO, POLLOUT, 0};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      // plank is gone, which the end of stdin shows too.
      return;
    }
  }
}

inline void send(Frame kind, uint64_t value) {
  char header[1 + sizeof value] = {kind};
  memcpy(header + 1, &value, sizeof value);
  writeAll(header, sizeof header);
}

// Passes on the first `whole` bytes of output. After that it passes on only the newest chunk now and then,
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
    if (now() - flushedAt_ >= SAMPLE_MS) {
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
