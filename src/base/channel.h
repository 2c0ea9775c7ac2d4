#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace biopsy {

/// The other side has closed the channel.
struct ChannelClosed : std::exception {};

/// Our end of a socket to a child.
class Channel {
 public:
  /// Called again and again while nothing moves. It ends the wait by throwing.
  using Watch = std::function<void()>;

  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  /// Our end, and the other.
  static std::pair<Channel, Descriptor> open();
  bool is_open() const { return socket_.get() >= 0; }

  void send(std::string_view data, const Watch& watch);
  /// Sends a first byte, and with it one end of a new channel. Returns the other end.
  Channel offer_another(char first_byte);
  /// Tells the other side that nothing more will come, and gives it so long to leave.
  void hang_up(double seconds);
  /// Whether `line` would return at once.
  bool has_line();
  std::string line(const Watch& watch);
  /// At least one byte, and at most `most`.
  std::string bytes(uint64_t most, const Watch& watch);

  /// Since anything last moved.
  double silent_seconds() const;

 private:
  bool is_ready(short event, int milliseconds) const;
  void read_more();

  Descriptor socket_;
  std::string received_;
  std::chrono::steady_clock::time_point last_move_ = std::chrono::steady_clock::now();
};

}  // namespace biopsy
