#pragma once

// Compiles a function once per vector width; the loader picks the widest that the processor has.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__)
#define BIOPSY_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define BIOPSY_VECTORISED
#endif
