#include "base/janitor.h"

#include "base/process.h"

namespace biopsy {

Janitor::Janitor(const std::string& script, const std::string& argument)
    : shell_(new Process({"/bin/sh", "-c", "read -r _; " + script, "biopsy-janitor", argument}, "/dev/null",
                         /*channel=*/true)) {}

Janitor Janitor::removing(const Path& folder) {
  // A worker may write there for a moment longer.
  return {R"(command -p rm -rf -- "$1" || { command -p sleep 1; command -p rm -rf -- "$1"; })", folder};
}

Janitor Janitor::killing(pid_t group) { return {R"(kill -s KILL -- "-$1")", std::to_string(group)}; }

void Janitor::Dismiss::operator()(Process* shell) const {
  shell->kill();
  delete shell;
}

}  // namespace biopsy
