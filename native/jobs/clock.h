#pragma once

#include <time.h>

#include <cstdint>

// Milliseconds since some fixed moment.
inline int64_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<int64_t>(time.tv_sec) * 1000 + time.tv_nsec / 1000000;
}
