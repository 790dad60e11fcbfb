// Built as one unit, so that llama.cpp's headers are read once instead of once a file.
#include "backend.cpp"
#include "chat.cpp"
#include "drafter.cpp"
#include "embedding.cpp"
#include "mapping.cpp"
#include "model.cpp"
#include "sampler.cpp"
#include "sequence.cpp"
