#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "anonymize/name_map.h"
#include "anonymize/search.h"
#include "graph/graph.h"

namespace biopsy {

/// All of a model that must not turn up anywhere else. It is gathered from the file's fields by their schema, not
/// from what the anonymiser chose to replace, so that it can catch the anonymiser's mistakes.
class Secrets {
 public:
  /// `original` has to be as it was read. What `map` lists as kept is no secret.
  Secrets(const Graph& original, const NameMap& map);

  /// Adds private data from outside the model, such as its real inputs.
  void add_data(const std::string& what, const Tensor& data);

  struct Finding {
    std::string place;
    std::string secret;
  };
  /// In a file that is not a model, the words of biopsy's own reports and scripts are no findings.
  std::vector<Finding> search(const Bytes& haystack, bool is_model) const;
  /// Describes the secret that equals this whole string, if one does.
  std::optional<std::string> match(std::string_view text) const;

  /// The text with any secret in it replaced by "...".
  std::string redact(std::string text) const;

  /// The entries of the map that applied to something.
  const std::vector<std::string>& disclosed() const { return disclosed_; }

 private:
  struct Secret {
    std::string what;
    std::string text;  // Empty for data.
  };

  void gather_vocabulary(const Graph& original);
  bool is_kept(const Bytes& content);
  void add_text(std::string_view field, std::string_view text);
  void add_content(const std::string& what, const AttributeValue& value);
  void add_bytes(const std::string& what, const Bytes& bytes);
  bool is_innocent(const Secret& secret, bool is_model) const;

  std::unordered_map<uint64_t, std::string> kept_;
  std::vector<std::string> disclosed_;
  std::unordered_set<std::string> vocabulary_;
  std::vector<Secret> secrets_;
  std::unordered_map<std::string, size_t> texts_;
  ByteSearch search_;
};

}  // namespace biopsy
