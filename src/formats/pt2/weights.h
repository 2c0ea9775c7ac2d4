// The tensors that an archive stores. Each is a view of a payload, which may hold more than the view.
#pragma once

#include <map>

#include "formats/pt2/source.h"

namespace biopsy::pt2 {

class WeightReader {
 public:
  /// Refuses an archive with pickled weights.
  explicit WeightReader(Source& source);

  /// The weight of this dotted name. Its declaration is replaced by what is stored.
  Tensor read(const std::string& name, Declaration& declaration);

 private:
  Source& source_;
  std::map<std::string, std::pair<const Store*, Document>> configs_;
};

class WeightWriter {
 public:
  /// `meta` is the value's `TensorMeta`, with the strides of `arrangement`.
  void add(const std::string& name, const Value& value, const Arrangement& arrangement, const Document& meta);

  /// The two configs and the payloads.
  std::vector<NamedBytes> entries() const;

 private:
  Document state_config_ = Document::object();
  Document constant_config_ = Document::object();
  std::vector<NamedBytes> payloads_;
  std::map<std::tuple<std::string, Bytes, bool, bool>, std::string> tied_;
};

}  // namespace biopsy::pt2
