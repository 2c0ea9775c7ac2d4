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

std::vector<std::string> ReportFiles::write(const Page& page) {
  std::vector<StagedOutput*> written;
  if (html_) write_file(written.emplace_back(&*html_)->path(), Bytes(to_html(page)));
  if (csv_) write_file(written.emplace_back(&*csv_)->path(), Bytes(to_csv(page)));
  return StagedOutput::commit_together(written);
}

}  // namespace biopsy
