#include "base/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/process.h"

namespace biopsy {
namespace {

constexpr int kPollMilliseconds = 10;

}  // namespace

bool Channel::is_ready(short event, int milliseconds) const {
  pollfd request{.fd = socket_.get(), .events = event};
  return poll(&request, 1, milliseconds) > 0;
}

void Channel::read_more() {
  constexpr size_t kLargestRead = 1 << 16;
  std::string block(kLargestRead, '\0');
  const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
  if (count < 0 && errno == EINTR) return;
  if (count <= 0) throw ChannelClosed();
  received_.append(block, 0, count);
  last_move_ = Clock::now();
}

void Channel::send(std::string_view data, const Watch& watch) {
  last_move_ = Clock::now();
  while (!data.empty()) {
    const ssize_t count = ::send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      data.remove_prefix(count);
      last_move_ = Clock::now();
    } else if (errno == EAGAIN || errno == EINTR) {
      watch();
      is_ready(POLLOUT, kPollMilliseconds);
    } else {
      throw ChannelClosed();
    }
  }
}

std::pair<Channel, Descriptor> Channel::open() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_errno("a worker", "talk to it");
  return {Channel(Descriptor(ends[0])), Descriptor(ends[1])};
}

Channel Channel::offer_another(char first_byte) {
  auto [ours, theirs] = open();
  const int offered = theirs.get();
  iovec data = {&first_byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof offered)> room{};
  const msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room.data(), .msg_controllen = room.size()};
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_len = CMSG_LEN(sizeof offered);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control), &offered, sizeof offered);
  if (sendmsg(socket_.get(), &message, MSG_NOSIGNAL) != 1) throw ChannelClosed();
  return std::move(ours);
}

void Channel::hang_up(double seconds) {
  if (!is_open()) return;
  shutdown(socket_.get(), SHUT_WR);
  pollfd request{.fd = socket_.get(), .events = POLLRDHUP};
  poll(&request, 1, static_cast<int>(1000 * seconds));
  socket_ = {};
}

bool Channel::has_line() {
  while (!received_.contains('\n') && is_ready(POLLIN, 0)) read_more();
  return received_.contains('\n');
}

std::string Channel::line(const Watch& watch) {
  while (!has_line()) {
    watch();
    is_ready(POLLIN, kPollMilliseconds);
  }
  const size_t end = received_.find('\n');
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::string Channel::bytes(uint64_t most, const Watch& watch) {
  while (received_.empty()) {
    watch();
    if (is_ready(POLLIN, kPollMilliseconds)) read_more();
  }
  std::string taken = received_.substr(0, most);
  received_.erase(0, taken.size());
  return taken;
}

double Channel::silent_seconds() const { return seconds_since(last_move_); }

}  // namespace biopsy
