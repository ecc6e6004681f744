#include "baton/apps/report/page.h"

#include "absl/strings/str_cat.h"
#include "baton/apps/report/chart.h"

namespace baton::report {
namespace {

constexpr char kStyle[] = {
#embed "page.css" suffix(, 0)
};

}  // namespace

std::string Page(std::string_view title, std::string_view body) {
  return absl::StrCat(R"(<!doctype html><html lang="en"><meta charset="utf-8">)",
                      R"(<meta name="viewport" content="width=device-width,initial-scale=1">)",
                      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; )",
                      R"(style-src 'unsafe-inline'; script-src 'unsafe-inline'">)", "<title>",
                      EscapeMarkup(title), "</title><style>", kStyle, "</style><main>", body,
                      "</main></html>\n");
}

}  // namespace baton::report
