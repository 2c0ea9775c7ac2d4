// libFuzzer's entry points. `--reader=NAME` chooses the target, so that the library is linked once.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "targets.h"

namespace {

const biopsy::fuzz::Target* chosen = nullptr;

}  // namespace

// libprotobuf is built without ASan, so it reuses repeated fields and arenas without clearing its headers' marks.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "detect_container_overflow=0:allow_user_poisoning=0"; }

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (const biopsy::fuzz::Target& target : biopsy::fuzz::all_targets()) {
    if (std::ranges::contains(*argv, *argv + *argc, fmt::format("--reader={}", target.name))) chosen = &target;
  }
  if (chosen != nullptr) return 0;
  for (const biopsy::fuzz::Target& target : biopsy::fuzz::all_targets()) fmt::println("{}", target.name);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen->read(std::string(data, data + size));
  } catch (const biopsy::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is the right answer to most inputs.
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  biopsy::Random random(seed);
  const biopsy::fuzz::Mutator mutate = random.below(4) == 0 ? biopsy::fuzz::mutate_bytes : chosen->mutate;
  return mutate(std::string(data, data + size), random).copy(reinterpret_cast<char*>(data), most);
}
