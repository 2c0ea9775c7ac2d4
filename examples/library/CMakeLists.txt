cmake_minimum_required(VERSION 3.28)
project(count_operators LANGUAGES C CXX)

find_package(biopsy CONFIG REQUIRED)
add_executable(count_operators count_operators.cpp)
target_link_libraries(count_operators PRIVATE biopsy::biopsy)
