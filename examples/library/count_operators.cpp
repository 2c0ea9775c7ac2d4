// Lists a model's operators through the installed library.
#include <biopsy/biopsy.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: count_operators MODEL\n";
    return 2;
  }
  try {
    for (const auto& [op, count] : biopsy::inspect({.model = argv[1]}).operators)
      std::cout << count << ' ' << op << '\n';
  } catch (const biopsy::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
