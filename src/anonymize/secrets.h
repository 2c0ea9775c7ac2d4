#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "anonymize/ledger.h"
#include "anonymize/search.h"
#include "graph/graph.h"

namespace biopsy {

/// All of a model that must not turn up anywhere else. It is gathered from the file's fields by their schema, not
/// from what the anonymiser chose to replace, so that it can catch the anonymiser's mistakes.
class Secrets {
 public:
  /// `original` has to be as it was read. What `map` lists as kept is no secret; what it withholds is one, and so is
  /// this machine's identity. `haystack_bytes` is about how much will be searched, and changes only the speed.
  Secrets(const Graph& original, const NameMap& map, uint64_t haystack_bytes = 0);

  /// Adds private data from outside the model, such as its real inputs.
  void add_data(const std::string& what, const Tensor& data);

  /// Original data that was allowed may be part of other secrets, as a slice is of its tensor. Stops looking for
  /// those, and for no others. The result belongs in the map, for later audits.
  std::vector<NameMap::Kept> allow(const Ledger& ledger);

  struct Finding {
    std::string place;
    std::string secret;
  };
  /// In a file that is not a model, biopsy's own scripts and a few ordinary words are no findings.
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
    Bytes data;
    bool allowed = false;
  };

  void gather_vocabulary(const Graph& original);
  bool is_kept(const Bytes& content);
  void add_text(std::string_view field, std::string_view text);
  void add_word(const std::string& what, const std::string& word);
  void add_content(const std::string& what, const AttributeValue& value);
  void add_bytes(const std::string& what, const Bytes& bytes);
  bool is_innocent(const Secret& secret, bool is_model) const;
  /// The secrets in a text, each with its first place.
  std::vector<ByteSearch::Match> find_in_text(const std::string& text) const;

  std::unordered_map<uint64_t, std::string> kept_;
  std::vector<std::string> disclosed_;
  std::unordered_set<std::string> vocabulary_;
  std::vector<Secret> secrets_;
  std::unordered_map<std::string, size_t> texts_;
  std::vector<size_t> short_words_;  // Too short to look for at any offset, so they count only as whole words of text.
  ByteSearch search_;
};

}  // namespace biopsy
