#include "exec/utf8_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

namespace biopsy {

Utf8Folder::Utf8Folder(const Path& file) : real_folder_(std::filesystem::absolute(file).parent_path()), file_(file) {
  if (is_utf8(real_folder_.native())) return;
  opened_ = Descriptor(open(real_folder_.c_str(), O_PATH | O_CLOEXEC));
  if (opened_.get() < 0) fail_errno(real_folder_, "open it");
  file_ = Path(fmt::format("/proc/{}/fd/{}", getpid(), opened_.get())) / file.filename();
}

void Utf8Folder::restore(std::string& text) const {
  if (opened_.get() < 0) return;
  text = replace_all(std::move(text), (file_.parent_path() / "").native(), (real_folder_ / "").native());
}

}  // namespace biopsy
