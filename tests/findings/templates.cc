// Keeps a C++ compiler busy for some seconds.
#include <future>
#include <map>
#include <regex>
#include <unordered_map>

template <typename Char> size_t count_words(const std::basic_string<Char> &text, const Char *pattern) {
    std::basic_regex<Char> word(pattern);
    std::map<std::basic_string<Char>, std::unordered_map<long, long>> places;
    using iterator = std::regex_iterator<typename std::basic_string<Char>::const_iterator>;
    for (iterator match(text.begin(), text.end(), word); match != iterator(); ++match)
        places[match->str()][match->position()]++;
    return std::async([&] { return places.size(); }).get();
}

int main(int, char **argv) {
    return count_words<char>(argv[0], "\\w+") == count_words<wchar_t>(L"a b", L"\\w+");
}
