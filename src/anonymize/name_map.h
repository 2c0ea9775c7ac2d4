// The private record of a scrambling: which name became which, and what was kept on purpose.
#pragma once

#include <bitset>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "biopsy/scramble.h"

namespace biopsy {

struct NameMap {
  struct Entry {
    std::string original;
    std::string scrambled;
  };
  struct Kept {
    std::string what;
    uint64_t content = 0;  ///< The content hash of its bytes, by which the audit knows it.
  };
  std::vector<Entry> names;
  std::vector<Kept> kept;
  std::vector<std::string> withheld;  ///< Private text from outside the model, such as a runner's settings.

  /// Takes over what another map keeps and withholds, for an audit of several folders together.
  void add_exceptions_of(const NameMap& other);

  /// `place` is a map, or the private folder of a repro.
  static Path file_at(const Path& place);
  static NameMap read(const Path& place);
  /// Readable by its owner only.
  void write(const Path& path) const;
};

/// Each kind is numbered by itself, and its value is the letter that its names start with.
enum class NameKind : char {
  kValue = 'X',
  kNode = 'N',
  kGraph = 'G',
  kFunction = 'F',
  kDomain = 'M',
  kParameter = 'A',
  kDimension = 'D',
  kSignature = 'S',
  kResource = 'R',
  kWord = 'W',
};

/// Whether the name has the form of those that a `Renamer` numbers, and so says nothing.
bool is_numbered_name(std::string_view name);

/// Hands out new names: equal for equal old ones of a kind, and otherwise distinct. The empty name stays empty.
class Renamer {
 public:
  Renamer(NamingMethod method, uint64_t seed) : method_(method), seed_(seed) {}

  /// No new name will be this one, so that none can be taken for a leak or translated back wrongly.
  void reserve(const std::string& name);
  std::string rename(NameKind kind, const std::string& name);

  const std::vector<NameMap::Entry>& entries() const { return entries_; }

 private:
  std::string candidate(NameKind kind, const std::string& name, int attempt);

  NamingMethod method_;
  uint64_t seed_;
  std::unordered_map<NameKind, uint64_t> counters_;
  std::unordered_map<std::string, size_t> known_;  // By kind and old name; the index of its entry.
  std::unordered_set<std::string> taken_;
  std::vector<NameMap::Entry> entries_;
};

/// Translates scrambled names back.
class Unscrambler {
 public:
  explicit Unscrambler(const NameMap& map);

  /// A value's or node's name. One that a runtime has derived from ours is translated like text.
  std::string name(const std::string& scrambled);
  /// Finds X__1 in fused_X__1_quantized, but not in X__12 or MAX__1.
  std::string text(std::string_view scrambled);
  uint64_t replaced() const { return replaced_; }
  /// What was met that looks like one of our names and is not in the map, which may then be the wrong one.
  const std::set<std::string>& unknown() const { return unknown_; }

 private:
  /// The length of the longest name of the map that starts at `at` and is not part of a longer word; else 0.
  size_t name_at(std::string_view text, size_t at) const;

  std::unordered_map<std::string, std::string> originals_;
  std::unordered_set<std::string> original_names_;
  std::set<size_t, std::greater<>> lengths_;
  std::bitset<256> first_letters_;  // Most of a text is passed over by these alone.
  std::set<std::string> unknown_;
  uint64_t replaced_ = 0;
};

}  // namespace biopsy
