#ifndef BATON_APPS_REPORT_PAGE_H_
#define BATON_APPS_REPORT_PAGE_H_

#include <string>
#include <string_view>

namespace baton::report {

// A whole HTML page in Baton's style, which loads nothing from elsewhere. `body` is markup.
std::string Page(std::string_view title, std::string_view body);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_PAGE_H_
