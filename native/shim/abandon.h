// What follows a failure of the device that computes.
#pragma once

#include <unistd.h>

#include <cstdio>

// `process.ts` knows this status, and takes the last line of the log as the cause.
constexpr int BACKEND_FAILED = 70;

// A backend that has failed stays failed, and its buffers hold garbage that would be saved with a valid checksum.
// Ending the process here leaves no code, ours or llama.cpp's, a chance to use them.
[[noreturn]] inline void abandon_backend(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    _exit(BACKEND_FAILED);
}
