#include "anonymize/machine.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace biopsy {

Properties machine_identity() {
  Properties found;
  const auto add = [&](const char* what, const char* text) {
    if (text != nullptr && *text != '\0') found.emplace_back(what, text);
  };
  passwd account{};
  passwd* known = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &account, buffer.data(), buffer.size(), &known);
  add("this machine's user", known != nullptr ? known->pw_name : nullptr);
  add("this machine's user", std::getenv("USER"));
  add("this machine's user", std::getenv("LOGNAME"));
  add("the home folder", known != nullptr ? known->pw_dir : nullptr);
  add("the home folder", std::getenv("HOME"));
  if (utsname system{}; uname(&system) == 0) {
    const std::string host = system.nodename;
    add("this machine's name", host.c_str());
    add("this machine's name", host.substr(0, host.find('.')).c_str());
  }
  std::error_code ignored;
  add("the working folder", std::filesystem::current_path(ignored).c_str());
  return found;
}

}  // namespace biopsy
