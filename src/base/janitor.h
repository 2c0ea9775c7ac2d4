#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "biopsy/common.h"

namespace biopsy {

class Process;

/// Cleans up if this process dies while the object lives, as it does from SIGKILL, when no destructor runs.
/// It is a shell that waits for our end of a socket to close.
class Janitor {
 public:
  Janitor() = default;
  static Janitor removing(const Path& folder);
  static Janitor killing(pid_t group);

 private:
  struct Dismiss {
    void operator()(Process* shell) const;
  };

  Janitor(const std::string& script, const std::string& argument);

  std::unique_ptr<Process, Dismiss> shell_;
};

}  // namespace biopsy
