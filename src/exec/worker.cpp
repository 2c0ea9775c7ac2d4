#include "exec/worker.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <fstream>

#include "base/declared_tools.h"
#include "base/error.h"
#include "base/lossless_json.h"
#include "base/resources.h"
#include "base/text.h"
#include "exec/runner_script.h"
#include "formats/numpy/value_file.h"

namespace biopsy {
namespace {

constexpr std::array kWorkerFiles = {"worker.py", "channel.py",   "children.py",    "far_side.py",   "jobs.py",
                                     "gauges.py", "npz_files.py", "value_files.py", "utf8_paths.py", "adapting.py"};

/// Says that it listens, and runs the next line. It must not fall back to the prompt, which would wait for ever.
constexpr std::string_view kBootstrap =
    R"(import json, os, sys; sys.excepthook = lambda *e: (sys.__excepthook__(*e), os._exit(1)); )"
    R"(print("\n#biopsy {}", flush=True); exec(json.loads(sys.stdin.buffer.readline())))";

/// Nothing for a line that someone else has printed.
std::optional<Json> message_in(std::string_view line) {
  constexpr std::string_view kMark = "#biopsy ";
  if (!line.starts_with(kMark)) return std::nullopt;
  Json message = json_or_null(line.substr(kMark.size()));
  if (!message.is_object()) throw ChannelClosed();  // It was cut off.
  return message;
}

/// The worker's own, and those of a built-in driver.
std::vector<std::string_view> files_for(const Side& runner) {
  std::vector<std::string_view> files(kWorkerFiles.begin(), kWorkerFiles.end());
  if (runner.builtin) {
    files.push_back(runner.builtin->driver);
    files.append_range(helper_files(runner.builtin->driver));
  }
  if (runner.builtin && runner.builtin->is_specification) {
    std::ranges::copy_if(resource_names(), std::back_inserter(files),
                         [](std::string_view name) { return name.starts_with("spec/"); });
  }
  return files;
}

std::string in_hexadecimal(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(bytes.begin(), bytes.end()), ""));
}

}  // namespace

Worker::Worker(const Side& runner, const Path& scratch_parent)
    : runner_(runner), scratch_(std::make_shared<ScratchFolder>(scratch_parent)) {
  if (runner_.via.empty()) {
    start_here();
  } else {
    start_far();
  }
}

Worker::Worker(const Worker& original, Channel channel)
    : runner_(original.runner_), scratch_(original.scratch_), of_copy_(std::move(channel)), hello_(original.hello_) {}

Worker::~Worker() { of_copy_.hang_up(/*seconds=*/1); }

void Worker::start_here() {
  const Path& folder = scratch_->path();
  for (const std::string_view file : files_for(runner_)) {
    std::filesystem::create_directories((folder / file).parent_path());
    write_file(folder / file, Bytes(std::string(resource(file))));
  }
  const Path driver = runner_.builtin ? folder / runner_.builtin->driver : std::filesystem::absolute(runner_.name);
  try {
    process_.emplace(std::vector<std::string>{runner_.python, folder / "worker.py", driver,
                                              runner_.builtin ? "builtin" : "custom", "here"},
                     folder / "log", /*channel=*/true);
  } catch (const Error& error) {
    fail("{}. Runner {} needs Python 3.10 or later; name one with BIOPSY_PYTHON.", error.what(), quote(runner_.name));
  }
}

/// `ssh` hands its arguments to a shell, and `srun` does not. So only plain words follow the user's command, and all
/// else goes through standard input.
void Worker::start_far() {
  static const RE2 plain_word(R"([\w@%+:,./-]+|~/[\w@%+:,./-]+)", RE2::Latin1);
  static const RE2 takes_one_word(R"(\s-\w*c\s*$)", RE2::Latin1);  // As `bash -lc` and `su user -c` do.
  const bool is_plain = RE2::FullMatch(runner_.python, plain_word) && !RE2::PartialMatch(runner_.via, takes_one_word);
  std::vector<std::string> words = {"/bin/sh", "-c", runner_.via + R"( "$@")", "biopsy"};
  words.append_range(is_plain ? std::vector<std::string>{runner_.python, "-Iiq"} : std::vector<std::string>{"sh"});
  process_.emplace(words, scratch_->path() / "log", /*channel=*/true);
  awaits_sources_ = true;
  const std::string first_line =
      is_plain ? std::string(kBootstrap)
               : fmt::format("exec {} -Ic {}", shell_quote(runner_.python), shell_quote(kBootstrap));
  try {
    channel().send(first_line + "\n", check_interrupt);
  } catch (const ChannelClosed&) {  // NOLINT(bugprone-empty-catch)
    // `is_ready` finds that out too, for a caller who knows what to do about it.
  }
}

void Worker::send_sources() {
  Json sources;
  for (const std::string_view file : files_for(runner_)) sources[file] = in_hexadecimal(resource(file));
  std::string driver;
  if (runner_.builtin) {
    driver = runner_.builtin->driver;
  } else {
    const Path script = std::filesystem::absolute(runner_.name);
    driver = "own/" + script.filename().string();
    sources[driver] = in_hexadecimal(read_file(script));
    for (const Path& file : modules_beside(script)) {
      sources["own/" + file.string()] = in_hexadecimal(read_file(script.parent_path() / file));
    }
  }
  // JSON without numbers and truth values is Python too.
  const Json arguments = {sources, driver, runner_.builtin ? "builtin" : "custom"};
  const std::string program = fmt::format("{}\narrive(*{})\n", resource("arrival.py"), dump_line(arguments));
  channel().send(dump_line(program) + "\n", check_interrupt);
}

bool Worker::is_ready() {
  constexpr double kSecondsToTidyUp = 10;
  while (hello_.is_null() && channel().has_line()) {
    const std::optional<Json> message = message_in(channel().line(check_interrupt));
    if (!message) continue;
    if (std::exchange(awaits_sources_, false)) {
      process_->allow_to_leave(kSecondsToTidyUp);
      send_sources();
    } else {
      hello_ = *message;
    }
  }
  return !hello_.is_null();
}

std::string Worker::complaint() const { return log_tail(replace_all(read_file(scratch_->path() / "log"), ">>> ", "")); }

Json Worker::perform(const WorkerJob& work, const Path& folder, const Channel::Watch& watch) {
  constexpr double kLongestSilence = 300;  // A worker sends a sign of life every few seconds, but not while it imports.
  const bool is_far = !runner_.via.empty();
  const Channel::Watch with_patience = [&] {
    watch();
    if (is_far && channel().silent_seconds() > kLongestSilence) throw ChannelClosed();
  };
  // Each has a path of its own, since a provider may keep what it has compiled under that.
  const Path job_folder = is_far ? Path(hello_["folder"].get<std::string>()) / fmt::format("job{}", ++jobs_) : folder;
  Parcel parcel = is_far ? Parcel(store_, job_folder) : Parcel();
  Json job = work.request(parcel);
  const Bytes news = Bytes::concat(parcel.news());
  job.update({{"folder", job_folder},
              {"timeout", work.timeout_seconds},
              {"files", parcel.recipes()},
              {"new_bytes", news.size()}});
  if (take_copy_) std::exchange(take_copy_, nullptr)(channel().offer_another(' '));
  channel().send(dump_line(job) + "\n", with_patience);
  news.for_each_block([&](std::string_view block) { channel().send(block, with_patience); });

  Json reply = await_reply(work.stop, with_patience);
  if (is_far) receive_outputs(reply["sizes"], folder, with_patience);
  for (const char* text : {"error", "log"}) {
    if (reply.contains(text)) reply[text] = parcel.localised(reply[text]);
  }
  return reply;
}

Json Worker::await_reply(const std::stop_token& stop, const Channel::Watch& watch) {
  bool is_cancelled = false;
  const Channel::Watch or_cancel = [&] {
    watch();
    if (stop.stop_requested() && !std::exchange(is_cancelled, true)) channel().send("{\"task\":\"cancel\"}\n", watch);
  };
  while (true) {
    if (std::optional<Json> reply = message_in(channel().line(or_cancel))) return std::move(*reply);
  }
}

void Worker::receive_outputs(const Json& sizes, const Path& folder, const Channel::Watch& watch) {
  for (size_t run = 0; run < sizes.size(); ++run) {
    const Path path = folder / fmt::format("{}{}", run, kValueFileExtension);
    std::ofstream file(path, std::ios::binary);
    for (uint64_t left = sizes[run]; left > 0;) {
      const std::string block = channel().bytes(left, watch);
      file << block;
      left -= block.size();
    }
    if (!file.flush()) fail_errno(path, "write it");
  }
}

std::string log_tail(std::string_view log) {
  constexpr size_t kLongest = 2000;
  std::vector<std::string> lines = split(log.substr(log.size() - std::min(log.size(), kLongest)), "\r\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("INFO:"); });
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace biopsy
