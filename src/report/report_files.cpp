#include "report/report_files.h"

#include "base/file.h"

namespace biopsy {

ReportFiles::ReportFiles(const Path& html, const Path& csv, bool force, const std::vector<Path>& inputs)
    : paths_{html, csv} {
  std::erase(paths_, Path());
  check_outputs(paths_, force, inputs);
  if (!html.empty()) html_.emplace(html, force, inputs);
  if (!csv.empty()) csv_.emplace(csv, force, inputs);
}

std::vector<Path> ReportFiles::write(const Page& page) {
  if (html_) write_file(html_->path(), Bytes(to_html(page)));
  if (csv_) write_file(csv_->path(), Bytes(to_csv(page)));
  if (html_) html_->commit();
  if (csv_) csv_->commit();
  return paths_;
}

}  // namespace biopsy
