// Work for a compiler: templates to instantiate, and then to optimise.
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

using Value = std::variant<long, double, std::string>;

template <class Table> std::string describe(const Table &table) {
  std::vector<std::pair<std::string, Value>> rows(table.begin(), table.end());
  std::stable_sort(rows.begin(), rows.end());
  std::ostringstream text;
  for (const auto &[name, value] : rows) {
    text << name << '=';
    std::visit([&](const auto &held) { text << held << '\n'; }, value);
  }
  return text.str();
}

std::string both(const std::vector<std::string> &names) {
  std::map<std::string, Value> ordered;
  std::unordered_map<std::string, Value> hashed;
  for (const std::string &name : names) {
    ordered[name] = static_cast<long>(name.size());
    hashed[name] = name + name;
  }
  return describe(ordered) + describe(hashed);
}
