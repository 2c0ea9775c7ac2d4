#pragma once

#include <fstream>
#include <optional>
#include <unordered_map>

#include "oracle/judge.h"

namespace biopsy {

/// Every judgement of a search, a line of JSON each. The search is deterministic, so running it again against its
/// journal retraces it without a check, and that is all that resuming is.
class Journal {
 public:
  /// Keeps nothing on disk.
  Journal() = default;
  /// Reads what the file holds and appends to it. Throws if it belongs to a search with another `identity`.
  /// Judgements from other `conditions`, such as another timeout or release of the runtime, are passed over.
  Journal(const Path& path, uint64_t identity, uint64_t conditions);

  /// Whether the file is as a journal has left it. Each line ends in a checksum, so that holds after a kill too.
  static bool is_unchanged(const Path& path);

  std::optional<Judgement> find(uint64_t trial) const;
  void add(uint64_t trial, const Judgement& judgement);
  /// Enters what a journal of version 2 holds on this question, under the key that it has today.
  void migrate(const Question& question, uint64_t identity);
  void take_back(const std::vector<uint64_t>& trials);

  /// Whether the search began under other conditions, and has not yet been told where to go on from.
  bool has_lost_its_way() const { return has_passed_over_ && !head_start_; }
  /// The nodes that an earlier search had come down to. They are kept, so that each resumption takes the same way.
  std::vector<Key> head_start() const { return head_start_.value_or(std::vector<Key>{}); }
  void set_head_start(std::vector<Key> nodes);

 private:
  void write_line(const std::string& object);

  Path path_;
  std::ofstream file_;
  std::string last_line_;
  std::unordered_map<uint64_t, Judgement> judgements_;
  std::unordered_map<uint64_t, Judgement> of_version_2_;
  bool has_passed_over_ = false;
  std::optional<std::vector<Key>> head_start_;
};

}  // namespace biopsy
