#include "exec/sample_loading.h"

namespace biopsy {

void SampleLoading::turn_to(const Recording& inputs) {
  std::map<Key, Shape> shapes;
  for (const auto& [key, datum] : inputs) shapes[key] = datum.tensor.shape;
  const bool is_new = fresh_ < 2 * kFreshSamples && shapes_.insert(std::move(shapes)).second;
  if (has_given_up_ || fresh_ < kFreshSamples || is_new) {
    ++fresh_;
    load_afresh();
  } else if (!keep_loaded_) {
    keep_loaded_.emplace(executor_, model_);
  }
}

}  // namespace biopsy
