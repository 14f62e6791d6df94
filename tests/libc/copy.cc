// copy FROM TO, through C++ streams.
#include <fstream>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    std::ifstream from(argv[1]);
    std::ofstream to(argv[2]);
    return (to << from.rdbuf()) ? 0 : 1;
}
