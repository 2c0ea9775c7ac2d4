#include "exec/engine_name.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "base/scratch.h"
#include "base/text.h"

namespace biopsy {

EngineName::EngineName(const Path& model, const Side& runner) : model_(model), file_(model) {
  namespace fs = std::filesystem;
  if (!is_in_scratch(model)) return;
  // The path of a scratch folder is random, so this tells contents apart without reading them.
  const uint64_t written = hash_text(model.native(), fs::last_write_time(model).time_since_epoch().count());
  file_.replace_filename(
      fmt::format("model_{:016x}{}", hash_text(runner.identity(), written), model.extension().string()));
  std::error_code has_no_links;
  fs::create_hard_link(model, file_, has_no_links);
  if (has_no_links) write_file(file_, open_file(model));
}

EngineName::~EngineName() {
  std::error_code ignored;
  if (file_ != model_) std::filesystem::remove(file_, ignored);
}

void EngineName::restore(std::string& text) const {
  if (file_ != model_) text = replace_all(std::move(text), file_.filename().native(), model_.filename().native());
}

}  // namespace biopsy
