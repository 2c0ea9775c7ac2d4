#include "base/trace.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>

namespace biopsy {

void trace(std::string_view name, Clock::time_point start, const Json& details) {
  static const char* const path = std::getenv("BIOPSY_TRACE");
  if (path == nullptr) return;
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration_cast<std::chrono::microseconds>(time).count();
  };
  const Json event = {{"name", name},
                      {"ph", "X"},
                      {"ts", microseconds(start.time_since_epoch())},
                      {"dur", microseconds(Clock::now() - start)},
                      {"pid", getpid()},
                      {"tid", static_cast<uint16_t>(std::hash<std::thread::id>()(std::this_thread::get_id()))},
                      {"args", details}};
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::ofstream file(path, std::ios::app | std::ios::ate);
  // The form allows the list to stay open.
  file << (file.tellp() == 0 ? "[\n" : "") << dump_line(event) << ",\n";
}

}  // namespace biopsy
